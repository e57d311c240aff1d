#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cost/strategies/candidates.h"

namespace shardwright {

// The candidates of one kind of node. They live as long as this object, so a temporary one does not
// hand out references to them.
class CandidateList {
 public:
  explicit CandidateList(std::shared_ptr<const std::vector<Candidate>> list)
      : list_(std::move(list)) {}

  std::size_t size() const { return list_->size(); }
  bool empty() const { return list_->empty(); }
  const Candidate* begin() const { return list_->data(); }
  const Candidate* end() const { return begin() + size(); }
  const Candidate& operator[](Strategy strategy) const& { return (*list_)[strategy]; }
  const Candidate& operator[](Strategy strategy) const&& = delete;

 private:
  std::shared_ptr<const std::vector<Candidate>> list_;
};

// Lists each kind's candidates when they are first asked for. It keeps the lists until they take
// most of a gigabyte, which only a model whose layers all differ comes to. A later list is made
// again for each use, and only the candidates that plans have chosen from it are kept. Thread-safe.
class CandidateStore {
 public:
  using Lister = std::function<std::vector<Candidate>(KindId)>;
  static constexpr std::size_t kMostKeptCandidates = 2'000'000;

  CandidateStore(std::size_t kind_count, Lister lister, std::size_t most_kept = kMostKeptCandidates)
      : slots_(kind_count), lister_(std::move(lister)), most_kept_(most_kept) {}

  CandidateList list(KindId kind) const;
  std::size_t count(KindId kind) const;
  // The result lives as long as the store.
  const Candidate& one(KindId kind, Strategy strategy) const {
    const Candidate* const kept = slots_[kind].first_kept.load(std::memory_order_acquire);
    return kept != nullptr ? kept[strategy] : copy_of(kind, strategy);
  }

 private:
  using List = std::shared_ptr<const std::vector<Candidate>>;

  struct Slot {
    std::mutex mutex;
    std::atomic<std::int64_t> count = -1;  // Until it has been listed.
    std::atomic<const Candidate*> first_kept = nullptr;
    List kept;
    std::weak_ptr<const std::vector<Candidate>> in_use;
    std::map<Strategy, Candidate> copies;
  };

  List list_while_locked(KindId kind) const;
  const Candidate& copy_of(KindId kind, Strategy strategy) const;

  mutable std::vector<Slot> slots_;
  Lister lister_;
  std::size_t most_kept_;
  mutable std::atomic<std::size_t> listed_count_ = 0;
};

}  // namespace shardwright
