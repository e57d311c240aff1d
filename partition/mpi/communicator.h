#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "partition/mpi/pack.h"

namespace shardwright {

class MpiRanks;

// The ranks that work on one problem. Every call but rank(), size(), share_of() and abort() is
// collective, and is made from the thread that initialised MPI.
class Communicator {
 public:
  static constexpr std::size_t kMaxMessageBytes = 1 << 30;

  // This process alone. It never calls MPI, so any thread may use it.
  Communicator() = default;
  // MPI counts are ints, so longer transfers go in pieces of `max_message_bytes`.
  explicit Communicator(std::shared_ptr<const MpiRanks> ranks,
                        std::size_t max_message_bytes = kMaxMessageBytes);
  // All ranks, or this process alone if MPI is not running.
  static Communicator world(std::size_t max_message_bytes = kMaxMessageBytes);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // False if MPI was started for programs of one thread. Not collective.
  bool allows_threads() const;

  // Every rank's values, joined in the order of the ranks.
  template <class T>
  std::vector<T> all_gather(std::vector<T> mine) const;
  // The same on rank 0. The other ranks get nothing.
  template <class T>
  std::vector<T> gather(std::vector<T> mine) const;

  // Of `count` work items, this rank owns those in [first, last): a run that follows the run of the
  // rank before. So their results, gathered, are in order.
  struct Share {
    std::size_t first = 0;
    std::size_t last = 0;
  };
  Share share_of(std::size_t count) const {
    return {(rank_ * count + size_ - 1) / size_, ((rank_ + 1) * count + size_ - 1) / size_};
  }

  // Adds up the ranks' values, element by element.
  void all_reduce_sum(std::span<std::int64_t> values) const;
  bool any(bool mine) const;

  // Runs `work`. If it throws an InputError on any rank, all throw it. It may communicate only as
  // long as no rank can have failed alone.
  void fail_together(const std::function<void()>& work) const;

  // The values of the ranks on this machine, this one among them.
  template <class T>
  std::vector<T> on_this_machine(const T& mine) const;

  // The ranks that give the same `group`, in their present order.
  Communicator split(int group) const;

  // Tells a profiler of MPI, if there is one, that a phase of the work has ended. Not collective.
  void mark_end_of(const char* phase) const;

  // Ends every rank at once. For a fault that the others cannot be told of.
  [[noreturn]] void abort(int exit_status) const;

 private:
  std::vector<Buffer> all_gather_bytes(Buffer mine) const;
  std::vector<Buffer> gather_bytes(const Buffer& mine) const;
  Buffer exchange(std::span<const std::byte> outgoing, int to, int from) const;
  Buffer gather_on_machine(std::span<const std::byte> mine) const;

  std::shared_ptr<const MpiRanks> ranks_;
  int rank_ = 0;
  int size_ = 1;
  std::size_t max_message_bytes_ = 0;
};

template <class T>
std::vector<T> Communicator::all_gather(std::vector<T> mine) const {
  if (size_ == 1) return mine;
  Buffer packed;
  pack(mine, packed);
  const std::vector<Buffer> buffers = all_gather_bytes(std::move(packed));
  std::vector<T> all;
  for (int rank = 0; rank < size_; ++rank) {
    std::vector<T> theirs;
    std::span<const std::byte> bytes = buffers[rank];
    if (rank != rank_) unpack(bytes, theirs);
    std::vector<T>& values = rank == rank_ ? mine : theirs;
    std::move(values.begin(), values.end(), std::back_inserter(all));
  }
  return all;
}

template <class T>
std::vector<T> Communicator::gather(std::vector<T> mine) const {
  Buffer packed;
  if (rank_ > 0) pack(std::exchange(mine, {}), packed);
  for (const Buffer& buffer : gather_bytes(packed)) {
    std::vector<T> theirs;
    std::span<const std::byte> bytes = buffer;
    unpack(bytes, theirs);
    std::move(theirs.begin(), theirs.end(), std::back_inserter(mine));
  }
  return mine;
}

template <class T>
std::vector<T> Communicator::on_this_machine(const T& mine) const {
  static_assert(std::is_trivially_copyable_v<T>);
  if (size_ == 1) return {mine};
  const Buffer bytes = gather_on_machine(std::as_bytes(std::span(&mine, 1)));
  std::vector<T> all(bytes.size() / sizeof(T));
  std::memcpy(all.data(), bytes.data(), bytes.size());
  return all;
}

}  // namespace shardwright
