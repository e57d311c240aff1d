#pragma once

#include <mpi.h>

namespace shardwright {

// Keeps MPI running while it lives, if a launcher started this process and nobody else has
// initialised MPI. A plain run skips it, which saves starting a daemon.
class MpiSession {
 public:
  MpiSession();
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;

 private:
  bool owns_mpi_ = false;
};

bool mpi_is_running();

// A duplicate of an MPI communicator, so that our messages never mix with those of a program that
// links this library.
class MpiRanks {
 public:
  // Collective. Throws an InputError unless MPI is running and `original` is an intracommunicator.
  explicit MpiRanks(MPI_Comm original);
  ~MpiRanks();
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;

  MPI_Comm get() const { return copy_; }

 private:
  MPI_Comm copy_ = MPI_COMM_NULL;
};

}  // namespace shardwright
