shardwright_component(partition
  SOURCES collective_trial.cpp communicator.cpp cpus.cpp cut.cpp mpi_session.cpp regions.cpp
  USES problem
  PRIVATE MPI::MPI_CXX "${METIS_LIBRARY}")
target_include_directories(shardwright_partition SYSTEM PRIVATE "${METIS_INCLUDE_DIR}")
target_link_libraries(shardwright_partition PUBLIC TBB::tbb)
