add_executable(kernels_bench kernels_bench.cpp machine.cpp)
target_include_directories(kernels_bench PRIVATE .)
target_link_libraries(kernels_bench PRIVATE shardwright_search benchmark::benchmark fmt::fmt hwy::hwy)

add_executable(write_problem write_problem.cpp)
target_link_libraries(write_problem PRIVATE
  shardwright_session shardwright_cli fmt::fmt)

add_executable(regions_bench regions_bench.cpp)
target_link_libraries(regions_bench PRIVATE
  shardwright_session shardwright_cli fmt::fmt)

add_executable(hardware_bench hardware_bench.cpp)
target_link_libraries(hardware_bench PRIVATE shardwright_io fmt::fmt)

add_library(phase_profiler MODULE phase_profiler.cpp)
target_link_libraries(phase_profiler PRIVATE MPI::MPI_CXX)
set_target_properties(phase_profiler PROPERTIES CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
