#include "planner/relaxation/block_chain.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include "cost/step/staging.h"
#include "plan/time/kernel_runs.h"
#include "plan/time/shared_profile.h"
#include "planner/relaxation/segment_order.h"

namespace shardwright {
namespace {

// Collective. The time point at which the most activations are alive, if nothing is split or
// recomputed.
TimePoint peak_of_activations(const StepGraph& step, const Communicator& ranks) {
  SharedProfile::Builder builder(step.step_count);
  const Communicator::Share runs = ranks.share_of(run_count_of(step));
  for (std::size_t run = runs.first; run < runs.last; ++run) {
    for (const NodeId node : nodes_of_run(step, run)) {
      const std::vector<Operand>& operands = step.kind_of(node).operands;
      for (const NodeRange& range : step.node_ranges[node]) {
        if (range.what >= operands.size() || !applies(range.when, false)) continue;
        const Operand& operand = operands[range.what];
        if (operand.is_weight) continue;
        builder.add(range.begin, range.end, operand.bytes_of(element_count(operand.view)));
      }
    }
  }
  return SharedProfile(std::move(builder), ranks).peak().time;
}

// A model without kernels has one empty block.
std::size_t block_of_segment(const Blocks& blocks, std::size_t segment) {
  const auto next = std::upper_bound(blocks.starts.begin() + 1, blocks.starts.end() - 1,
                                     blocks.segment_starts[segment]);
  return next - blocks.starts.begin() - 1;
}

class PatternMaker {
 public:
  struct Segment {
    std::size_t number = 0;
    std::vector<NodeId> nodes = {};
    std::vector<EdgeId> edges = {};  // Into its nodes.
    // Absent if the segment reads no result of the segment before.
    std::optional<StepGraph::Link> widest_input = {};
  };

  // Collective.
  PatternMaker(const TimeModel& model, const Communicator& ranks)
      : model_(model), step_(model.step()), blocks_(model.analysis().blocks) {
    if (model.deployment().pipeline.stages == 1) peak_ = peak_of_activations(step_, ranks);
  }

  std::size_t segment_count() const { return blocks_.segment_starts.size() - 1; }
  std::vector<NodeId> nodes_of(std::size_t segment) const {
    return nodes_of_segment(step_, blocks_.segment_starts[segment],
                            blocks_.segment_starts[segment + 1]);
  }

  // The one after the last is empty.
  Segment segment_at(std::size_t number) const {
    Segment segment{number};
    if (number == segment_count()) return segment;
    segment.nodes = nodes_of(number);
    segment.edges = edges_into(step_, segment.nodes);
    if (number > 0) segment.widest_input = widest_from(number - 1, segment.edges);
    return segment;
  }

  BlockChain::Pattern pattern_of(const Segment& segment, const Segment& next) const {
    boost::unordered_flat_map<NodeId, std::uint32_t> numbers;  // In the pattern.
    const auto is_saved = [&](const auto& range) { return is_saved_in(segment.number, range); };
    BlockChain::Pattern pattern;
    for (const NodeId node : segment.nodes) {
      numbers[node] = pattern.nodes.size();
      const std::span<const NodeRange> ranges = step_.node_ranges[node];
      pattern.nodes.push_back(
          {step_.nodes[node].kind, false,
           held(ranges, [](const auto& range) { return is_model_state(range.kind); }),
           held(ranges, is_saved)});
    }
    if (next.widest_input) pattern.outlet = numbers.at(next.widest_input->source);
    const std::optional<StepGraph::Link>& widest = segment.widest_input;
    if (widest) add_inlet(segment.number, *widest, pattern);
    for (const EdgeId id : segment.edges) {
      const StepGraph::Link edge = step_.edges[id];
      std::uint32_t source = pattern.nodes.size();
      if (widest && edge.source == widest->source) {
        source = pattern.inlet.value();
      } else if (is_in(segment.number, edge.source)) {
        source = numbers.at(edge.source);
      } else {
        pattern.nodes.push_back({step_.nodes[edge.source].kind, true});
      }
      pattern.edges.push_back(
          {edge.kind, source, numbers.at(edge.reader), held(step_.edge_ranges[id], is_saved)});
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
    std::ranges::sort(found);
    return found;
  }

  bool is_in(std::size_t segment, NodeId node) const {
    const NodeId home = step_.home_of(node);
    return blocks_.segment_starts[segment] <= home && home < blocks_.segment_starts[segment + 1];
  }

  // With stages, what a block saves is saved in its part wherever the cuts are.
  bool is_saved_in(std::size_t segment, const auto& range) const {
    if (peak_) return !is_model_state(range.kind) && range.begin <= *peak_ && *peak_ < range.end;
    if (range.kind != MemoryKind::activations) return false;
    const std::size_t block = block_of_segment(blocks_, segment);
    return PassWindows(step_, blocks_.starts, block, block + 1).is_saved(range);
  }

  // Of the edges that carry a result of this segment.
  std::optional<StepGraph::Link> widest_from(std::size_t segment,
                                             std::span<const EdgeId> edges) const {
    const auto width_of = [&](const StepGraph::Link& edge) {
      const Operand& operand =
          step_.kind_of(edge.source).operands[step_.edge_kinds[edge.kind].source_operand];
      return std::pair(operand.has_gradient, element_count(operand.view));
    };
    std::optional<StepGraph::Link> widest;
    for (const EdgeId id : edges) {
      const StepGraph::Link edge = step_.edges[id];
      if (!is_in(segment, edge.source)) continue;
      if (model_.graph().tensor(edge.tensor).kind != TensorKind::result) continue;
      if (!widest || width_of(edge) > width_of(*widest)) widest = edge;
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
    pattern.nodes.push_back({step_.nodes[edge.source].kind,
                             true,
                             {},
                             held(step_.node_ranges[edge.source], is_saved_here)});
  }

  const TimeModel& model_;
  const StepGraph& step_;
  const Blocks& blocks_;
  std::optional<TimePoint> peak_;  // Only without stages.
};

// The segments that begin in one rank's share.
struct OwnSegments {
  std::vector<BlockChain::Pattern> distinct_patterns;
  std::vector<std::uint32_t> patterns;  // By segment.

  static auto fields(auto& self) { return std::tie(self.distinct_patterns, self.patterns); }
};

// Collective. Returns the number that each segment's pattern has in `patterns`.
std::vector<std::uint32_t> find_patterns(const TimeModel& model, const PatternMaker& maker,
                                         const Communicator& ranks,
                                         Interner<BlockChain::Pattern>& patterns) {
  OwnSegments own;
  Interner<BlockChain::Pattern> distinct;
  const std::vector<NodeId>& starts = model.analysis().blocks.segment_starts;
  std::optional<PatternMaker::Segment> next;  // A share's segments follow each other.
  for (std::size_t number = 0; number < maker.segment_count(); ++number) {
    if (!is_in_share(model.step(), starts[number], ranks)) continue;
    const PatternMaker::Segment segment = next ? std::move(*next) : maker.segment_at(number);
    next = maker.segment_at(number + 1);
    own.patterns.push_back(distinct.intern(maker.pattern_of(segment, *next)));
  }
  for (std::uint32_t id = 0; id < distinct.size(); ++id)
    own.distinct_patterns.push_back(distinct[id]);

  std::vector<std::uint32_t> by_segment;
  for (OwnSegments& one : ranks.all_gather(std::vector{std::move(own)})) {
    std::vector<std::uint32_t> numbers;
    for (BlockChain::Pattern& pattern : one.distinct_patterns) {
      numbers.push_back(patterns.intern(std::move(pattern)));
    }
    for (const std::uint32_t pattern : one.patterns) by_segment.push_back(numbers[pattern]);
  }
  return by_segment;
}

}  // namespace

BlockChain::BlockChain(const TimeModel& model, const Communicator& ranks) {
  const PatternMaker maker(model, ranks);
  const std::vector<std::uint32_t> by_segment = find_patterns(model, maker, ranks, patterns);
  const Blocks& cuts = model.analysis().blocks;
  for (std::size_t segment = 0; block_count() + 1 < cuts.starts.size();) {
    std::vector<std::uint32_t> sequence;
    std::vector<NodeId> own_nodes;
    for (; segment < by_segment.size() && block_of_segment(cuts, segment) == block_count();
         ++segment) {
      sequence.push_back(by_segment[segment]);
      std::ranges::copy(maker.nodes_of(segment), std::back_inserter(own_nodes));
    }
    block_sequences.push_back(sequences.intern(std::move(sequence)));
    nodes.push_back(own_nodes);
  }
}

}  // namespace shardwright
