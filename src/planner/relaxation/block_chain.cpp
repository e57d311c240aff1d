#include "planner/relaxation/block_chain.h"

#include "cost/step/staging.h"
#include "planner/model_bounds.h"
#include "problem/groups.h"

namespace shardwright {
namespace {

class PatternMaker {
 public:
  explicit PatternMaker(const TimeModel& model)
      : model_(model),
        step_(model.step()),
        starts_(model.analysis().block_starts()),
        block_of_(runs_of_nodes(step_, starts_)),
        nodes_(block_count(),
               [&](const auto& add) {
                 for (NodeId node = 0; node < block_of_.size(); ++node) add(block_of_[node], node);
               }),
        edges_(block_count(),
               [&](const auto& add) {
                 for (const StepGraph::Link& edge : step_.edges) add(block_of_[edge.reader], &edge);
               }),
        numbers_(step_.nodes.size()) {
    if (model.deployment().pipeline.stages == 1) peak_ = peak_of_activations(model);
  }

  std::size_t block_count() const { return starts_.size() - 1; }
  std::span<const NodeId> nodes_of(std::size_t block) const { return nodes_[block]; }

  BlockChain::Pattern pattern_of(std::size_t block) {
    BlockChain::Pattern pattern;
    for (const NodeId node : nodes_[block]) {
      numbers_[node] = pattern.nodes.size();
      const auto& ranges = step_.nodes[node].live_ranges;
      pattern.nodes.push_back(
          {step_.nodes[node].kind, false,
           held(ranges, [](const auto& range) { return is_model_state(range.kind); }),
           held(ranges, [&](const auto& range) { return is_saved_in(block, range); })});
    }
    if (const StepGraph::Link* next = widest_input_of(block + 1)) {
      pattern.outlet = numbers_[next->source];
    }
    const StepGraph::Link* widest = widest_input_of(block);
    if (widest != nullptr) add_inlet(block, *widest, pattern);
    for (const StepGraph::Link* edge : edges_[block]) {
      std::uint32_t source = numbers_[edge->source];
      if (widest != nullptr && edge->source == widest->source) {
        source = pattern.inlet.value();
      } else if (block_of_[edge->source] != block) {
        source = pattern.nodes.size();
        pattern.nodes.push_back({step_.nodes[edge->source].kind, true});
      }
      pattern.edges.push_back(
          {edge->kind, source, numbers_[edge->reader],
           held(edge->live_ranges, [&](const auto& range) { return is_saved_in(block, range); })});
    }
    return pattern;
  }

 private:
  static BlockChain::Held held(const auto& live_ranges, const auto& counts) {
    BlockChain::Held found;
    for (const auto& range : live_ranges) {
      if (counts(range))
        found.push_back({static_cast<std::uint32_t>(range.what), range.when, range.kind});
    }
    return found;
  }

  // With stages, what a block saves is saved in its part wherever the cuts are.
  bool is_saved_in(std::size_t block, const auto& range) const {
    if (peak_) return !is_model_state(range.kind) && range.begin <= *peak_ && *peak_ < range.end;
    return range.kind == MemoryKind::activations &&
           PassWindows(step_, starts_, block, block + 1).is_saved(range);
  }

  // Null if the block reads no result of the block before.
  const StepGraph::Link* widest_input_of(std::size_t block) const {
    if (block == block_count()) return nullptr;
    const auto width_of = [&](const StepGraph::Link* edge) {
      const Operand& operand =
          step_.kind_of(edge->source).operands[step_.edge_kinds[edge->kind].source_operand];
      return std::pair(operand.has_gradient, element_count(operand.view));
    };
    const StepGraph::Link* widest = nullptr;
    for (const StepGraph::Link* edge : edges_[block]) {
      const bool is_result = model_.graph().tensors()[edge->tensor].kind == TensorKind::result;
      if (!is_result || block_of_[edge->source] + std::size_t{1} != block) continue;
      if (widest == nullptr || width_of(edge) > width_of(widest)) widest = edge;
    }
    return widest;
  }

  // A layer's input is usually saved for that layer's backward pass, and not for its producer's.
  void add_inlet(std::size_t block, const StepGraph::Link& edge,
                 BlockChain::Pattern& pattern) const {
    pattern.inlet = pattern.nodes.size();
    pattern.inlet_operand = step_.edge_kinds[edge.kind].source_operand;
    const auto is_saved_here = [&](const auto& range) {
      return range.what == pattern.inlet_operand && is_saved_in(block, range) &&
             !is_saved_in(block - 1, range);
    };
    const StepGraph::Node& source = step_.nodes[edge.source];
    pattern.nodes.push_back({source.kind, true, {}, held(source.live_ranges, is_saved_here)});
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const std::vector<NodeId>& starts_;
  std::vector<std::uint32_t> block_of_;
  Groups<NodeId> nodes_;
  Groups<const StepGraph::Link*> edges_;
  std::vector<std::uint32_t> numbers_;  // Each node's place in its pattern.
  std::optional<TimePoint> peak_;       // Only without stages.
};

}  // namespace

BlockChain::BlockChain(const TimeModel& model) {
  PatternMaker maker(model);
  for (std::size_t block = 0; block < maker.block_count(); ++block) {
    const std::span<const NodeId> nodes = maker.nodes_of(block);
    blocks.push_back({patterns.intern(maker.pattern_of(block)), {nodes.begin(), nodes.end()}});
  }
}

}  // namespace shardwright
