#pragma once

#include "partition/mpi/communicator.h"

namespace shardwright {

// A launcher that does not suit the program's MPI starts copies that each take themselves for the
// only rank, and would all write the same files. Throws an InputError if this process is one.
void expect_no_lone_copy(const Communicator& world);

}  // namespace shardwright
