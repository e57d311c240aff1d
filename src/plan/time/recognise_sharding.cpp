#include "plan/time/recognise_sharding.h"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>

#include "partition/mpi/share_out.h"
#include "plan/entries.h"
#include "plan/time/describer.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// Like layers mostly have like strategies, so a kind's latest strategy is tried first.
class StrategyFinder {
 public:
  explicit StrategyFinder(const TimeModel& model) : model_(model) {}

  std::optional<Strategy> find(NodeId node, const auto& is_described) {
    const KindId kind = model_.step().nodes[node].kind;
    const auto latest = latest_.find(kind);
    if (latest != latest_.end() && is_described(model_.candidate(kind, latest->second))) {
      return latest->second;
    }
    const CandidateList candidates = model_.candidates(kind);
    const auto match = std::ranges::find_if(candidates, is_described);
    if (match == candidates.end()) return std::nullopt;
    return latest_[kind] = match - candidates.begin();
  }

 private:
  const TimeModel& model_;
  std::map<KindId, Strategy> latest_;
};

// Reads a plan's entry for any operator of the model, and checks its name.
class OperatorEntries {
 public:
  OperatorEntries(const Graph& graph, const Sharding& sharding, std::size_t first_loss)
      : graph_(graph),
        first_loss_(first_loss),
        operators_(sharding.operators.reader()),
        losses_(sharding.losses.reader()) {}

  // The entry is valid until the next call.
  const PlacedOperator& operator[](OperatorId id) {
    const std::string name = graph_.name_of(graph_.operators()[id]);
    return id < first_loss_ ? entry_named(name, operators_, id)
                            : entry_named(name, losses_, id - first_loss_);
  }

 private:
  const Graph& graph_;
  std::size_t first_loss_;
  LazyList<PlacedOperator>::Reader operators_;
  LazyList<PlacedOperator>::Reader losses_;
};

// Goes through the entries for one chunk of a model's operators.
class OperatorRecogniser {
 public:
  OperatorRecogniser(const TimeModel& model, OperatorEntries& entries, std::size_t chunk)
      : model_(model),
        kernels_(model.analysis().kernels),
        range_(chunk, model.graph().operators().size()),
        entries_(entries),
        describe_(model),
        finder_(model) {}

  // Appends those of the kernels that end in the chunk, in order.
  void find_strategies(std::vector<Strategy>& strategies) {
    for (OperatorId id = range_.first; id < range_.end; ++id) entries_[id];  // Checks the names.
    for (OperatorId id = range_.first; id < range_.end; ++id) {
      const std::optional<NodeId> node = kernels_.number_of(id);
      if (node && model_.step().nodes[*node].subject == id)
        strategies.push_back(strategy_of(*node));
    }
  }

  std::size_t hash_of_idle_entries() {
    return hash_of_idle([&](OperatorId id) { return hash_of(entries_[id]); });
  }

  // An idle operator's entry follows from strategies anywhere in the model, so it can be checked
  // only once all are known. The hash of these entries spares reading them again if they are true.
  void check_idle_operators(std::span<const Strategy> strategies, std::size_t hash_of_entries) {
    const auto truth_of = [&](OperatorId id) { return describe_.operator_in(id, strategies); };
    if (hash_of_idle([&](OperatorId id) { return hash_of(truth_of(id)); }) == hash_of_entries)
      return;
    for (OperatorId id = range_.first; id < range_.end; ++id) {
      if (kernels_.number_of(id) || truth_of(id) == entries_[id]) continue;
      throw InputError(
          fmt::format("{} differs from how its input is held", entry_text(entries_[id])));
    }
  }

 private:
  std::size_t hash_of_idle(const auto& hash_of_operator) const {
    std::size_t hash = 0;
    for (OperatorId id = range_.first; id < range_.end; ++id) {
      if (!kernels_.number_of(id)) boost::hash_combine(hash, hash_of_operator(id));
    }
    return hash;
  }

  Strategy strategy_of(NodeId node) {
    const PackedList::Slice members = kernels_[node].members;
    // The entry to blame is the one at which the likeliest candidate fails.
    std::size_t fewest_left = members.size();
    const std::optional<Strategy> found = finder_.find(node, [&](const Candidate& candidate) {
      std::size_t left = members.size();
      while (left > 0 &&
             describe_.member(node, left - 1, candidate) == entries_[members[left - 1]]) {
        --left;
      }
      fewest_left = std::min(fewest_left, left);
      return left == 0;
    });
    if (!found) throw unmatched(entries_[members[fewest_left - 1]]);
    return *found;
  }

  const TimeModel& model_;
  const KernelList& kernels_;
  ChunkRange range_;
  OperatorEntries& entries_;
  Describer describe_;
  StrategyFinder finder_;
};

void recognise_holders(const TimeModel& model, const LazyList<PlacedTensor>& list, NodeRole role,
                       const Communicator& ranks, std::vector<Strategy>& strategies) {
  const PackedList holders = holders_of(model.step(), role);
  const Describer describe(model);
  const auto recognise_chunk = [&](std::size_t chunk) {
    auto reader = list.reader();
    StrategyFinder finder(model);
    return map_range(ChunkRange(chunk, holders.size()), [&](std::size_t index) {
      const NodeId node = holders[index];
      const PlacedTensor& entry = entry_named(model.name_of(node), reader, index);
      const std::optional<Strategy> found = finder.find(
          node, [&](const Candidate& one) { return describe.held(node, one) == entry; });
      if (!found) throw unmatched(entry);
      return *found;
    });
  };
  const std::vector<Strategy> found =
      share_out_and_join(chunk_count_of(holders.size()), ranks, recognise_chunk);
  expect_no_more(list, holders.size());
  for (std::size_t i = 0; i < holders.size(); ++i) strategies[holders[i]] = found[i];
}

}  // namespace

std::vector<Strategy> recognise_sharding(const TimeModel& model, const Sharding& sharding,
                                         const Communicator& ranks) {
  const std::size_t operator_count = model.graph().operators().size();
  const std::size_t first_loss = count_operators_before_losses(model.graph());
  const std::size_t chunk_count = chunk_count_of(operator_count);
  // A kernel often begins in the chunk before its end. So one reader takes a batch of chunks in a
  // row, and seldom has to read one twice.
  constexpr std::size_t kChunksInBatch = 8;
  const std::size_t batch_count = (chunk_count + kChunksInBatch - 1) / kChunksInBatch;
  const auto for_each_chunk_of = [&](std::size_t batch, const auto& visit) {
    OperatorEntries entries(model.graph(), sharding, first_loss);
    const std::size_t end = std::min((batch + 1) * kChunksInBatch, chunk_count);
    for (std::size_t chunk = batch * kChunksInBatch; chunk < end; ++chunk) {
      visit(chunk, OperatorRecogniser(model, entries, chunk));
    }
  };

  std::vector<std::size_t> idle_hashes(chunk_count);  // Only of this rank's share.
  std::vector<Strategy> strategies = share_out_and_join(batch_count, ranks, [&](std::size_t batch) {
    std::vector<Strategy> found;
    for_each_chunk_of(batch, [&](std::size_t chunk, OperatorRecogniser recogniser) {
      recogniser.find_strategies(found);
      idle_hashes[chunk] = recogniser.hash_of_idle_entries();
    });
    return found;
  });
  expect_no_more(sharding.operators, first_loss);
  expect_no_more(sharding.losses, operator_count - first_loss);
  strategies.resize(model.step().nodes.size());
  recognise_holders(model, sharding.tensors, NodeRole::tensor, ranks, strategies);
  recognise_holders(model, sharding.parameters, NodeRole::parameter, ranks, strategies);
  for_each_in_share(batch_count, ranks, [&](std::size_t batch) {
    for_each_chunk_of(batch, [&](std::size_t chunk, OperatorRecogniser recogniser) {
      recogniser.check_idle_operators(strategies, idle_hashes[chunk]);
    });
  });
  return strategies;
}

}  // namespace shardwright
