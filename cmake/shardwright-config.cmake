# Defines shardwright::shardwright. It must be used with the MPI library that it was built with.
include(CMakeFindDependencyMacro)
set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "The C++ bindings of MPI are not used")
find_dependency(MPI COMPONENTS CXX)
include("${CMAKE_CURRENT_LIST_DIR}/shardwright-targets.cmake")
