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
        starts_(model.analysis().blocks().segment_starts),
        segment_of_(runs_of_nodes(step_, starts_)),
        nodes_(segment_count(),
               [&](const auto& add) {
                 for (NodeId node = 0; node < segment_of_.size(); ++node)
                   add(segment_of_[node], node);
               }),
        edges_(segment_count(),
               [&](const auto& add) {
                 for (const StepGraph::Link& edge : step_.edges)
                   add(segment_of_[edge.reader], &edge);
               }),
        numbers_(step_.nodes.size()) {
    const std::vector<NodeId>& block_starts = model.analysis().block_starts();
    for (std::size_t segment = 0; segment < segment_count(); ++segment) {
      blocks_.push_back(std::ranges::upper_bound(block_starts, starts_[segment]) -
                        block_starts.begin() - 1);
    }
    // A model without kernels has one empty block.
    if (step_.kernel_count == 0) blocks_ = {0};
    if (model.deployment().pipeline.stages == 1) peak_ = peak_of_activations(model);
  }

  std::size_t segment_count() const { return starts_.size() - 1; }
  std::size_t block_of(std::size_t segment) const { return blocks_[segment]; }
  std::span<const NodeId> nodes_of(std::size_t segment) const { return nodes_[segment]; }

  BlockChain::Pattern pattern_of(std::size_t segment) {
    BlockChain::Pattern pattern;
    for (const NodeId node : nodes_[segment]) {
      numbers_[node] = pattern.nodes.size();
      const auto& ranges = step_.nodes[node].live_ranges;
      pattern.nodes.push_back(
          {step_.nodes[node].kind, false,
           held(ranges, [](const auto& range) { return is_model_state(range.kind); }),
           held(ranges, [&](const auto& range) { return is_saved_in(segment, range); })});
    }
    if (const StepGraph::Link* next = widest_input_of(segment + 1)) {
      pattern.outlet = numbers_[next->source];
    }
    const StepGraph::Link* widest = widest_input_of(segment);
    if (widest != nullptr) add_inlet(segment, *widest, pattern);
    for (const StepGraph::Link* edge : edges_[segment]) {
      std::uint32_t source = numbers_[edge->source];
      if (widest != nullptr && edge->source == widest->source) {
        source = pattern.inlet.value();
      } else if (segment_of_[edge->source] != segment) {
        source = pattern.nodes.size();
        pattern.nodes.push_back({step_.nodes[edge->source].kind, true});
      }
      pattern.edges.push_back({edge->kind, source, numbers_[edge->reader],
                               held(edge->live_ranges, [&](const auto& range) {
                                 return is_saved_in(segment, range);
                               })});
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
  bool is_saved_in(std::size_t segment, const auto& range) const {
    if (peak_) return !is_model_state(range.kind) && range.begin <= *peak_ && *peak_ < range.end;
    return range.kind == MemoryKind::activations &&
           PassWindows(step_, model_.analysis().block_starts(), block_of(segment),
                       block_of(segment) + 1)
               .is_saved(range);
  }

  // Null if the segment reads no result of the segment before.
  const StepGraph::Link* widest_input_of(std::size_t segment) const {
    if (segment == segment_count()) return nullptr;
    const auto width_of = [&](const StepGraph::Link* edge) {
      const Operand& operand =
          step_.kind_of(edge->source).operands[step_.edge_kinds[edge->kind].source_operand];
      return std::pair(operand.has_gradient, element_count(operand.view));
    };
    const StepGraph::Link* widest = nullptr;
    for (const StepGraph::Link* edge : edges_[segment]) {
      const bool is_result = model_.graph().tensor(edge->tensor).kind == TensorKind::result;
      if (!is_result || segment_of_[edge->source] + std::size_t{1} != segment) continue;
      if (widest == nullptr || width_of(edge) > width_of(widest)) widest = edge;
    }
    return widest;
  }

  // A layer's input is usually saved for that layer's backward pass, and not for its producer's.
  void add_inlet(std::size_t segment, const StepGraph::Link& edge,
                 BlockChain::Pattern& pattern) const {
    pattern.inlet = pattern.nodes.size();
    pattern.inlet_operand = step_.edge_kinds[edge.kind].source_operand;
    const auto is_saved_here = [&](const auto& range) {
      return range.what == pattern.inlet_operand && is_saved_in(segment, range) &&
             !is_saved_in(segment - 1, range);
    };
    const StepGraph::Node& source = step_.nodes[edge.source];
    pattern.nodes.push_back({source.kind, true, {}, held(source.live_ranges, is_saved_here)});
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const std::vector<NodeId>& starts_;
  std::vector<std::uint32_t> segment_of_;
  std::vector<std::uint32_t> blocks_;  // By segment.
  Groups<NodeId> nodes_;
  Groups<const StepGraph::Link*> edges_;
  std::vector<std::uint32_t> numbers_;  // Each node's place in its pattern.
  std::optional<TimePoint> peak_;       // Only without stages.
};

}  // namespace

BlockChain::BlockChain(const TimeModel& model)
    : blocks(model.analysis().block_starts().size() - 1) {
  PatternMaker maker(model);
  std::vector<std::vector<std::uint32_t>> by_block(blocks.size());
  for (std::size_t segment = 0; segment < maker.segment_count(); ++segment) {
    const std::size_t block = maker.block_of(segment);
    by_block[block].push_back(patterns.intern(maker.pattern_of(segment)));
    std::ranges::copy(maker.nodes_of(segment), std::back_inserter(blocks[block].nodes));
  }
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    blocks[block].sequence = sequences.intern(std::move(by_block[block]));
  }
}

}  // namespace shardwright
