shardwright_component(api SOURCES check.cpp session.cpp solve.cpp PRIVATE shardwright_io shardwright_search)
target_compile_definitions(shardwright_api PRIVATE SHARDWRIGHT_VERSION="${PROJECT_VERSION}")
