cmake_minimum_required(VERSION 3.22)
project(shardwright VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "Finds how to split a neural network over a mesh of devices")

option(SHARDWRIGHT_TESTS "Build the tests and benchmarks" OFF)
option(SHARDWRIGHT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(SHARDWRIGHT_FUZZ "Build the fuzzers, with the sanitizers; needs Clang" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one unit, so that its headers are parsed once" ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# A static library need not wait for those that it uses, so all of them compile side by side.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
# The shared library exports only what include/shardwright marks.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Libraries outside the system's folders, as on a cluster, must still be found after installing.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Without fused multiply-adds, every instruction set rounds alike.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
include(cmake/sanitizers.cmake)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/components.cmake)
add_subdirectory(include)
foreach(folder IN ITEMS
    src/base src/problem partition src/search src/model src/layout src/stack src/hardware src/schedule
    src/cost src/plan src/mindspore src/launchers src/planner src/calibration io src/api src/cli)
  add_subdirectory(${folder})
endforeach()
include(cmake/install.cmake)

if(SHARDWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
