shardwright_component(partition USES base problem
  PRIVATE MPI::MPI_CXX "${METIS_LIBRARY}")
target_include_directories(shardwright_partition SYSTEM PRIVATE "${METIS_INCLUDE_DIR}")
target_link_libraries(shardwright_partition PUBLIC TBB::tbb)
