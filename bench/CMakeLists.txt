add_executable(kernels_bench kernels_bench.cpp)
target_link_libraries(kernels_bench PRIVATE shardwright_search fmt::fmt benchmark::benchmark)
