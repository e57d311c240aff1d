include(GoogleTest)

# Tests run as root and on more ranks than there are cores.
set(launcher "${MPIEXEC_EXECUTABLE}")
execute_process(COMMAND "${MPIEXEC_EXECUTABLE}" --version OUTPUT_VARIABLE launcher_version)
if(launcher_version MATCHES "Open ?(MPI|RTE)")
  list(APPEND launcher --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1)
endif()
if(launcher_version MATCHES "Open ?(MPI|RTE)\\) [1-4]\\.")
  list(APPEND launcher --mca odls_base_sigkill_timeout 0)
endif()
list(APPEND launcher "${MPIEXEC_NUMPROC_FLAG}")
list(JOIN launcher " " launcher_text)

add_library(test_support STATIC
  support/files.cpp support/knapsack_chain.cpp support/models.cpp support/small_problems.cpp)
target_sources(test_support PRIVATE support/device_arrays.cpp support/mindspore_cases.cpp)
target_link_libraries(test_support PUBLIC Boost::json)
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_support PUBLIC SHARDWRIGHT_REPOSITORY="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC shardwright_io shardwright_search fmt::fmt GTest::gmock)

add_subdirectory(fuzz)

add_executable(unit_tests
  calibration/calibration_test.cpp
  cli/arguments_test.cpp
  cli/checkpoint_test.cpp
  cli/choices_test.cpp
  cli/export_test.cpp
  cli/odd_graphs_test.cpp
  cli/paths_test.cpp
  cli/program_test.cpp
  cli/questions_test.cpp
  cli/reported_cases_test.cpp
  cost/kernels_test.cpp
  cost/mindspore_cases_test.cpp
  cost/mindspore_model_test.cpp
  cost/move_simulation_test.cpp
  cost/network_test.cpp
  cost/time_model_test.cpp
  fusion/by_depth_test.cpp
  fusion/overlap_test.cpp
  fuzz/findings_test.cpp
  io/cluster_test.cpp
  io/input_test.cpp
  io/limits_test.cpp
  io/output_file_test.cpp
  io/text_forms_test.cpp
  layout/layout_test.cpp
  layout/redistribution_simulation_test.cpp
  layout/redistribution_test.cpp
  model/families_test.cpp
  model/graph_test.cpp
  options/effects_test.cpp
  options/options_test.cpp
  partition/cpus_test.cpp
  plan/plan_test.cpp
  plan/traffic_test.cpp
  problem/problem_test.cpp
  search/kernels_test.cpp
  search/presolve_test.cpp)
target_link_libraries(unit_tests PRIVATE
  test_support shardwright_session shardwright_cli Boost::json ONNX::onnx_proto protobuf::libprotobuf
  GTest::gtest_main)
target_link_libraries(unit_tests PRIVATE shardwright_calibration shardwright_fusion fuzzed_readers HDF5::HDF5)
target_compile_definitions(unit_tests PRIVATE
  $<$<BOOL:${SHARDWRIGHT_SANITIZE}>:SHARDWRIGHT_SANITIZED>
  SHARDWRIGHT_PROGRAM="$<TARGET_FILE:shardwright>" SHARDWRIGHT_LAUNCHER="${launcher_text}")
# Optimising them would take longer than running them.
target_compile_options(unit_tests PRIVATE -O0)
add_dependencies(unit_tests shardwright)
gtest_discover_tests(unit_tests DISCOVERY_TIMEOUT 60)

# Only for the linter and the compiler's warnings. tests/manual builds it as a user would.
add_executable(two_meshes ../examples/library/two_meshes.cpp)
target_link_libraries(two_meshes PRIVATE shardwright::shardwright)

add_executable(dump_rules rules/dump_rules.cpp)
target_link_libraries(dump_rules PRIVATE shardwright_io fmt::fmt)

add_executable(mpi_tests
  support/mpi_main.cpp
  api/session_test.cpp
  partition/communicator_test.cpp
  partition/regions_test.cpp
  search/dominance_test.cpp
  search/elimination_test.cpp
  search/resuming_test.cpp
  search/search_test.cpp
  search/shapes_test.cpp)
target_link_libraries(mpi_tests PRIVATE test_support shardwright_session)
cmake_host_system_information(RESULT cpus QUERY NUMBER_OF_LOGICAL_CORES)
foreach(ranks IN ITEMS 1 2 3)
  if(NOT launcher_version MATCHES "HYDRA")
    set(cpus_held 1)
  elseif(ranks GREATER cpus)
    # MPICH never yields while it waits, so millions of exchanges would each take a time slice.
    continue()
  else()
    set(cpus_held ${ranks})
  endif()
  add_test(NAME mpi_tests.${ranks}_ranks COMMAND ${launcher} ${ranks} $<TARGET_FILE:mpi_tests>)
  set_tests_properties(mpi_tests.${ranks}_ranks PROPERTIES PROCESSORS ${cpus_held})
endforeach()
