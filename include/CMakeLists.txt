add_library(shardwright_headers INTERFACE)
target_include_directories(shardwright_headers INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
