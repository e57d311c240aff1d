#include "partition/communicator.h"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "shardwright/error.h"

// MPI's default error handler ends the job, so no call here returns a failure.
namespace shardwright {
namespace {

bool started_by_launcher() {
  constexpr std::array kRankVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID"};
  return std::ranges::any_of(kRankVariables, [](const char* name) { return std::getenv(name); });
}

bool mpi_is_running() {
  int initialised = 0;
  int finalised = 0;
  MPI_Initialized(&initialised);
  MPI_Finalized(&finalised);
  return initialised != 0 && finalised == 0;
}

// The CPU masks of all ranks on this node.
std::vector<cpu_set_t> masks_on_node(const cpu_set_t& mine) {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int ranks_on_node = 0;
  MPI_Comm_size(node, &ranks_on_node);
  std::vector<cpu_set_t> masks(ranks_on_node);
  MPI_Allgather(&mine, sizeof(mine), MPI_BYTE, masks.data(), sizeof(mine), MPI_BYTE, node);
  MPI_Comm_free(&node);
  return masks;
}

}  // namespace

MpiSession::MpiSession() {
  if (!started_by_launcher() || mpi_is_running()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  if (provided < MPI_THREAD_FUNNELED) {
    MPI_Finalize();
    throw std::runtime_error("this MPI library does not allow threads (MPI_THREAD_FUNNELED)");
  }
  owns_mpi_ = true;
}

MpiSession::~MpiSession() {
  if (owns_mpi_) MPI_Finalize();
}

Communicator Communicator::world(std::size_t max_message_bytes) {
  Communicator world;
  world.max_message_bytes_ = max_message_bytes;
  if (mpi_is_running()) {
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size_);
  }
  return world;
}

std::vector<Buffer> Communicator::all_gather(const Buffer& mine) const {
  const std::uint64_t my_size = mine.size();
  std::vector<std::uint64_t> sizes(size_);
  MPI_Allgather(&my_size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);

  // Displacements are ints too, so it is the total of a round that has to stay small.
  const std::uint64_t piece = std::max<std::uint64_t>(1, max_message_bytes_ / size_);
  const std::uint64_t longest = std::ranges::max(sizes);
  std::vector<Buffer> buffers(size_);
  std::vector<int> counts(size_);
  std::vector<int> starts(size_);
  for (std::uint64_t done = 0; done < longest; done += piece) {
    int total = 0;
    for (int rank = 0; rank < size_; ++rank) {
      counts[rank] = static_cast<int>(std::min(piece, sizes[rank] - std::min(done, sizes[rank])));
      starts[rank] = total;
      total += counts[rank];
    }
    Buffer received(total);
    MPI_Allgatherv(mine.data() + std::min(done, my_size), counts[rank_], MPI_BYTE, received.data(),
                   counts.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD);
    for (int rank = 0; rank < size_; ++rank) {
      const auto first = received.begin() + starts[rank];
      buffers[rank].insert(buffers[rank].end(), first, first + counts[rank]);
    }
  }
  return buffers;
}

void Communicator::sum(std::span<std::int64_t> values) const {
  if (size_ == 1) return;
  const std::size_t piece = std::max<std::size_t>(1, max_message_bytes_ / sizeof(std::int64_t));
  while (!values.empty()) {
    const std::size_t count = std::min(piece, values.size());
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_INT64_T, MPI_SUM,
                  MPI_COMM_WORLD);
    values = values.subspan(count);
  }
}

bool Communicator::any(bool mine) const {
  std::int64_t count = mine ? 1 : 0;
  sum({&count, 1});
  return count > 0;
}

void Communicator::fail_together(const std::function<void()>& work) const {
  std::vector<std::string> messages;
  try {
    work();
  } catch (const InputError& error) {
    messages.emplace_back(error.what());
  }
  messages = concatenate(std::move(messages));
  if (!messages.empty()) throw InputError(messages.front());
}

int Communicator::cpu_share() const {
  cpu_set_t mine;
  CPU_ZERO(&mine);
  sched_getaffinity(0, sizeof(mine), &mine);
  int sharers = 0;
  for (const cpu_set_t& mask : size_ == 1 ? std::vector{mine} : masks_on_node(mine)) {
    cpu_set_t common;
    CPU_AND(&common, &mine, &mask);
    if (CPU_COUNT(&common) > 0) ++sharers;
  }
  return std::max(1, CPU_COUNT(&mine) / std::max(1, sharers));
}

void Communicator::abort(int exit_status) const {
  if (size_ > 1) MPI_Abort(MPI_COMM_WORLD, exit_status);
  std::_Exit(exit_status);
}

}  // namespace shardwright
