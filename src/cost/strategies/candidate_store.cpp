#include "cost/strategies/candidate_store.h"

namespace shardwright {

CandidateStore::List CandidateStore::list_while_locked(KindId kind) const {
  Slot& slot = slots_[kind];
  if (List known = slot.in_use.lock()) return known;
  std::vector<Candidate> candidates = lister_(kind);
  const bool is_kept = slot.count < 0 && (listed_count_ += candidates.size()) <= most_kept_;
  if (is_kept) candidates.shrink_to_fit();
  List list = std::make_shared<const std::vector<Candidate>>(std::move(candidates));
  slot.in_use = list;
  slot.count = std::ssize(*list);
  if (is_kept) {
    slot.kept = list;
    slot.first_kept.store(list->data(), std::memory_order_release);
  }
  return list;
}

CandidateList CandidateStore::list(KindId kind) const {
  const std::scoped_lock lock(slots_[kind].mutex);
  return CandidateList(list_while_locked(kind));
}

std::size_t CandidateStore::count(KindId kind) const {
  const std::int64_t known = slots_[kind].count;
  return known >= 0 ? known : list(kind).size();
}

const Candidate& CandidateStore::copy_of(KindId kind, Strategy strategy) const {
  Slot& slot = slots_[kind];
  const std::scoped_lock lock(slot.mutex);
  if (const auto copy = slot.copies.find(strategy); copy != slot.copies.end()) return copy->second;
  return slot.copies.emplace(strategy, list_while_locked(kind)->at(strategy)).first->second;
}

}  // namespace shardwright
