#include "partition/mpi/communicator.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "partition/mpi/mpi_session.h"
#include "shardwright/error.h"

// The error handler of MpiRanks ends the job, so no call here returns a failure.
namespace shardwright {

Communicator::Communicator(std::shared_ptr<const MpiRanks> ranks, std::size_t max_message_bytes)
    : ranks_(std::move(ranks)), max_message_bytes_(max_message_bytes) {
  MPI_Comm_rank(ranks_->get(), &rank_);
  MPI_Comm_size(ranks_->get(), &size_);
}

Communicator Communicator::world(std::size_t max_message_bytes) {
  if (!mpi_is_running()) return {};
  return Communicator(std::make_shared<MpiRanks>(MPI_COMM_WORLD), max_message_bytes);
}

bool Communicator::allows_threads() const {
  int level = MPI_THREAD_FUNNELED;
  if (ranks_) MPI_Query_thread(&level);
  return level >= MPI_THREAD_FUNNELED;
}

// A piece that is not full ends a transfer.
Buffer Communicator::exchange(std::span<const std::byte> outgoing, int to, int from) const {
  std::vector<MPI_Request> sends(outgoing.size() / max_message_bytes_ + 1);
  for (MPI_Request& send : sends) {
    const std::size_t count = std::min(outgoing.size(), max_message_bytes_);
    MPI_Isend(outgoing.data(), static_cast<int>(count), MPI_BYTE, to, 0, ranks_->get(), &send);
    outgoing = outgoing.subspan(count);
  }
  Buffer incoming;
  int count = 0;
  do {
    MPI_Status status;
    MPI_Probe(from, 0, ranks_->get(), &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Recv(extend(incoming, count), count, MPI_BYTE, from, 0, ranks_->get(), MPI_STATUS_IGNORE);
  } while (static_cast<std::size_t>(count) == max_message_bytes_);
  MPI_Waitall(static_cast<int>(sends.size()), sends.data(), MPI_STATUSES_IGNORE);
  return incoming;
}

// Bruck's algorithm: in each stage a rank doubles what it knows of the ranks after it. So it sends
// log2(ranks) messages, where MPI_Allgatherv needs all sizes first and may then go round a ring.
std::vector<Buffer> Communicator::all_gather_bytes(Buffer mine) const {
  std::vector<Buffer> known;
  known.push_back(std::move(mine));
  for (int distance = 1; distance < size_; distance *= 2) {
    const int count = std::min(distance, size_ - distance);
    Buffer outgoing;
    for (int i = 0; i < count; ++i) pack(known[i], outgoing);
    const Buffer incoming =
        exchange(outgoing, (rank_ + size_ - distance) % size_, (rank_ + distance) % size_);
    std::span<const std::byte> bytes = incoming;
    for (int i = 0; i < count; ++i) unpack(bytes, known.emplace_back());
  }
  std::rotate(known.begin(), known.end() - rank_, known.end());
  return known;
}

// Rank 0 takes the bytes of each other rank.
void Communicator::gather_bytes(const Buffer& mine, const std::function<void(Buffer)>& take) const {
  if (rank_ > 0) exchange(mine, 0, MPI_PROC_NULL);
  for (int rank = 1; rank_ == 0 && rank < size_; ++rank) take(exchange({}, MPI_PROC_NULL, rank));
}

// Most pairs of ranks have nothing for each other, so they first find out which do.
std::vector<Buffer> Communicator::all_to_all_bytes(std::vector<Buffer> outgoing) const {
  if (size_ == 1) return outgoing;
  std::vector<char> sends(size_);
  std::ranges::transform(outgoing, sends.begin(), [](const Buffer& one) { return !one.empty(); });
  std::vector<char> receives(size_);
  MPI_Alltoall(sends.data(), 1, MPI_CHAR, receives.data(), 1, MPI_CHAR, ranks_->get());
  std::vector<Buffer> incoming(size_);
  for (int distance = 1; distance < size_; ++distance) {
    const int to = (rank_ + distance) % size_;
    const int from = (rank_ + size_ - distance) % size_;
    incoming[from] = exchange(std::exchange(outgoing[to], {}), sends[to] != 0 ? to : MPI_PROC_NULL,
                              receives[from] != 0 ? from : MPI_PROC_NULL);
  }
  return incoming;
}

Buffer Communicator::gather_on_machine(std::span<const std::byte> mine) const {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(ranks_->get(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int rank_count = 0;
  MPI_Comm_size(machine, &rank_count);
  Buffer all(mine.size() * rank_count);
  const auto count = static_cast<int>(mine.size());
  MPI_Allgather(mine.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  return all;
}

void Communicator::all_reduce_sum(std::span<std::int64_t> values) const {
  if (size_ == 1) return;
  const std::size_t piece = std::max<std::size_t>(1, max_message_bytes_ / sizeof(std::int64_t));
  while (!values.empty()) {
    const std::size_t count = std::min(piece, values.size());
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(count), MPI_INT64_T, MPI_SUM,
                  ranks_->get());
    values = values.subspan(count);
  }
}

bool Communicator::any(bool mine) const {
  std::int64_t count = mine ? 1 : 0;
  all_reduce_sum({&count, 1});
  return count > 0;
}

void Communicator::fail_together(const std::function<void()>& work) const {
  std::vector<std::string> messages;
  try {
    work();
  } catch (const InputError& error) {
    messages.emplace_back(error.what());
  }
  messages = all_gather(std::move(messages));
  if (!messages.empty()) throw InputError(messages.front());
}

Communicator Communicator::split(int group) const {
  if (size_ == 1) return *this;
  MPI_Comm members = MPI_COMM_NULL;
  MPI_Comm_split(ranks_->get(), group, rank_, &members);
  Communicator part(std::make_shared<MpiRanks>(members), max_message_bytes_);
  MPI_Comm_free(&members);
  return part;
}

void Communicator::mark_end_of(const char* phase) const {
  constexpr int kLevelOfPhases = 7;  // MPI gives the levels up to 2 a meaning of their own.
  if (ranks_) MPI_Pcontrol(kLevelOfPhases, phase);
}

void Communicator::abort(int exit_status) const {
  if (size_ > 1) MPI_Abort(ranks_->get(), exit_status);
  std::_Exit(exit_status);
}

}  // namespace shardwright
