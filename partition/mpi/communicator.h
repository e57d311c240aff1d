#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/pack.h"

namespace shardwright {

class MpiRanks;

// The ranks that work on one problem. Every call but rank(), size(), share_of(), owner_of() and
// abort() is collective, and is made from the thread that initialised MPI.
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

  // Rank 0 calls `take` with each rank's value in turn, and so never holds more than two.
  template <class T>
  void gather_in_turn(T mine, const auto& take) const;
  // Sends `outgoing[r]` to rank r, and returns what all ranks have sent here, in their order.
  template <class T>
  std::vector<T> all_to_all(std::vector<std::vector<T>> outgoing) const;

  // Of `count` work items, this rank owns those in [first, last): a run that follows the run of the
  // rank before. So their results, gathered, are in order.
  struct Share {
    std::size_t first = 0;
    std::size_t last = 0;
  };
  Share share_of(std::size_t count) const {
    return {(rank_ * count + size_ - 1) / size_, ((rank_ + 1) * count + size_ - 1) / size_};
  }

  // The rank whose share of `count` items has this one.
  int owner_of(std::size_t item, std::size_t count) const {
    return static_cast<int>(item * size_ / count);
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
  void gather_bytes(const Buffer& mine, const std::function<void(Buffer)>& take) const;
  std::vector<Buffer> all_to_all_bytes(std::vector<Buffer> outgoing) const;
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
  std::vector<T> all;
  gather_in_turn(std::move(mine), [&](std::vector<T> values) {
    std::move(values.begin(), values.end(), std::back_inserter(all));
  });
  return all;
}

template <class T>
void Communicator::gather_in_turn(T mine, const auto& take) const {
  Buffer packed;
  if (rank_ == 0) {
    take(std::exchange(mine, {}));
  } else {
    pack(std::exchange(mine, {}), packed);
  }
  gather_bytes(packed, [&](const Buffer& buffer) {
    T theirs;
    std::span<const std::byte> bytes = buffer;
    unpack(bytes, theirs);
    take(std::move(theirs));
  });
}

template <class T>
std::vector<T> Communicator::all_to_all(std::vector<std::vector<T>> outgoing) const {
  std::vector<Buffer> buffers(size_);
  for (int rank = 0; rank < size_; ++rank) {
    if (rank == rank_ || outgoing[rank].empty()) continue;
    pack(std::exchange(outgoing[rank], {}), buffers[rank]);
  }
  buffers = all_to_all_bytes(std::move(buffers));
  std::vector<T> all;
  for (int rank = 0; rank < size_; ++rank) {
    std::span<const std::byte> bytes = buffers[rank];
    if (!bytes.empty()) unpack(bytes, outgoing[rank]);
    std::move(outgoing[rank].begin(), outgoing[rank].end(), std::back_inserter(all));
  }
  return all;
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
