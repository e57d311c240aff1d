include(GoogleTest)

# The tests spend their time in the libraries, and higher levels only make them slower to compile.
add_compile_options(-O1)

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
target_compile_definitions(test_support PUBLIC SHARDWRIGHT_REPOSITORY="${PROJECT_SOURCE_DIR}"
  $<$<BOOL:${SHARDWRIGHT_SANITIZE}>:SHARDWRIGHT_SANITIZED>)
target_link_libraries(test_support PUBLIC shardwright_io shardwright_search fmt::fmt GTest::gmock)

add_subdirectory(fuzz)

set(mpi_test_sources
  api/session_test.cpp
  partition/communicator_test.cpp
  partition/regions_test.cpp
  plan/shares_test.cpp
  search/dominance_test.cpp
  search/elimination_test.cpp
  search/resuming_test.cpp
  search/search_test.cpp
  search/shapes_test.cpp)
file(GLOB_RECURSE unit_test_sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM unit_test_sources ${mpi_test_sources})

add_executable(unit_tests ${unit_test_sources})
# A few units compile side by side. More would each parse GoogleTest's and Boost's headers again.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
target_link_libraries(unit_tests PRIVATE
  test_support shardwright_session shardwright_cli Boost::json ONNX::onnx_proto protobuf::libprotobuf
  GTest::gtest_main)
target_link_libraries(unit_tests PRIVATE fuzzed_readers HDF5::HDF5)
target_compile_definitions(unit_tests PRIVATE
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

add_executable(mpi_tests support/mpi_main.cpp ${mpi_test_sources})
target_link_libraries(mpi_tests PRIVATE test_support shardwright_session)
target_compile_options(mpi_tests PRIVATE -O0)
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
  foreach(shard RANGE 2)
    set(name mpi_tests.${ranks}_ranks.shard_${shard})
    add_test(NAME ${name} COMMAND ${launcher} ${ranks} $<TARGET_FILE:mpi_tests>)
    # COST starts the long tests first, so that no core is left with one of them at the end.
    set_tests_properties(${name} PROPERTIES PROCESSORS ${cpus_held} COST 100
      ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endforeach()

set(SHARDWRIGHT_TEST_PYTHON "" CACHE FILEPATH "A Python with scripts/requirements.txt, for the tests in Python")
if(SHARDWRIGHT_TEST_PYTHON)
  file(GLOB python_tests RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
    bench/test_*.py jobs/test_*.py manual/test_*.py python/test_*.py rules/test_*.py)
  foreach(file IN LISTS python_tests)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET file FILENAME pattern)
    add_test(NAME ${file} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
      COMMAND "${SHARDWRIGHT_TEST_PYTHON}" -B -m unittest discover -s tests/${folder} -p ${pattern})
    set_tests_properties(${file} PROPERTIES COST 50 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
      ENVIRONMENT "SHARDWRIGHT_BUILD_DIR=${PROJECT_BINARY_DIR};SHARDWRIGHT_PROGRAM=$<TARGET_FILE:shardwright>;PYTHONPATH=bench:python")
  endforeach()
endif()
