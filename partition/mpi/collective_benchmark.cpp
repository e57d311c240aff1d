#include "partition/mpi/collective_benchmark.h"

#include <mpi.h>

#include "shardwright/error.h"

namespace shardwright {

struct CollectiveBenchmark::Group {
  MPI_Comm members = MPI_COMM_NULL;
};

CollectiveBenchmark::CollectiveBenchmark(const Communicator& ranks, Reach reach)
    : group_(std::make_unique<Group>()) {
  const std::vector<int> neighbours = ranks.on_this_machine(ranks.rank());
  const auto count = static_cast<int>(neighbours.size());
  const int first_count = ranks.all_gather(std::vector{count}).front();
  if (ranks.any(count != first_count || neighbours.back() - neighbours.front() + 1 != count)) {
    throw InputError(
        "each machine needs the same number of ranks, numbered in a row; give mpirun --map-by "
        "ppr:N:node");
  }
  const int colour = reach == Reach::machine ? ranks.rank() / count : ranks.rank() % count;
  MPI_Comm_split(MPI_COMM_WORLD, colour, ranks.rank(), &group_->members);
  MPI_Comm_size(group_->members, &size_);
}

CollectiveBenchmark::~CollectiveBenchmark() { MPI_Comm_free(&group_->members); }

void CollectiveBenchmark::run_each_kind(std::size_t floats_each) {
  outgoing_.resize(floats_each * size_);
  incoming_.resize(outgoing_.size());
  const auto count = static_cast<int>(floats_each);
  MPI_Comm group = group_->members;
  MPI_Allgather(outgoing_.data(), count, MPI_FLOAT, incoming_.data(), count, MPI_FLOAT, group);
  MPI_Reduce_scatter_block(outgoing_.data(), incoming_.data(), count, MPI_FLOAT, MPI_SUM, group);
  MPI_Alltoall(outgoing_.data(), count, MPI_FLOAT, incoming_.data(), count, MPI_FLOAT, group);
  MPI_Allreduce(outgoing_.data(), incoming_.data(), count * size_, MPI_FLOAT, MPI_SUM, group);
}

}  // namespace shardwright
