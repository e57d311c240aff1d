shardwright_component(problem SOURCES evaluate.cpp source.cpp table_pool.cpp)
