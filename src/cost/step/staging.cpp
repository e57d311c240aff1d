#include "cost/step/staging.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "schedule/in_flight.h"

namespace shardwright {
namespace {

// The time points of a pipeline: one pass's window for each of the fullest moments of each stage.
class StageClock {
 public:
  StageClock(const StepGraph& step, std::span<const NodeId> block_starts,
             const Deployment& deployment)
      : schedule_(deployment.schedule()) {
    const std::vector<std::uint32_t>& cuts = deployment.pipeline.first_blocks;
    for (std::size_t part = 0; part < cuts.size(); ++part) {
      windows_.emplace_back(step, block_starts, cuts[part],
                            part + 1 < cuts.size() ? cuts[part + 1] : block_starts.size() - 1);
    }
    TimePoint now = 0;
    for (std::uint32_t stage = 0; stage < schedule_.stages; ++stage) {
      stage_starts.push_back(now);
      std::vector<Slot>& slots = slots_.emplace_back();
      for (Moment& moment : fullest_moments(schedule_, stage)) {
        const PassWindows& windows = windows_[moment.part];
        const bool is_forward = moment.pass == Pass::forward;
        const TimePoint begin = is_forward ? windows.forward_begin : windows.backward_begin;
        const TimePoint end = is_forward ? windows.forward_end : windows.backward_end;
        slots.push_back({std::move(moment), begin, end, now});
        now += end - begin;
      }
    }
    stage_starts.push_back(now);
  }

  // Adds the range as a part holds it. A part that only hands a tensor on saves no copy of it.
  template <class What>
  void add(LiveRange<What> range, std::uint32_t part, bool only_hands_on,
           std::vector<LiveRange<What>>& to) const {
    const std::size_t first = to.size();
    const auto add_points = [&](TimePoint begin, TimePoint end, std::int64_t count) {
      if (begin >= end || count == 0) return;
      if (to.size() > first && to.back().end == begin && to.back().count == count) {
        to.back().end = end;
      } else {
        to.push_back(
            {begin, end, range.what, range.kind, range.when, static_cast<std::uint32_t>(count)});
      }
    };
    const std::uint32_t stage = schedule_.stage_of(part);
    if (is_held_throughout(range.kind)) {
      return add_points(stage_starts[stage], stage_starts[stage + 1], 1);
    }
    const bool is_saved = !only_hands_on && windows_[part].is_saved(range);
    for (const Slot& slot : slots_[stage]) {
      const std::int64_t saved =
          is_saved ? slot.moment.others_in_flight[schedule_.chunk_of(part)] : 0;
      const bool runs = slot.moment.part == part;
      const TimePoint begin = slot.at(runs ? range.begin : 0);
      const TimePoint end = slot.at(runs ? range.end : 0);
      add_points(slot.start, begin, saved);
      add_points(begin, end, saved + 1);
      add_points(end, slot.at(slot.end), saved);
    }
  }

  static bool is_held_throughout(MemoryKind kind) {
    return is_model_state(kind) || kind == MemoryKind::inputs;
  }

  std::vector<TimePoint> stage_starts;

 private:
  // The points [begin, end) of the uncut step become those from `start` on.
  struct Slot {
    TimePoint at(TimePoint uncut) const { return start + std::clamp(uncut, begin, end) - begin; }

    Moment moment;
    TimePoint begin = 0;
    TimePoint end = 0;
    TimePoint start = 0;
  };

  Schedule schedule_;
  std::vector<PassWindows> windows_;      // By part.
  std::vector<std::vector<Slot>> slots_;  // By stage.
};

// Finds what crosses the cuts, and moves the live ranges to the pipeline's time points.
class StageCutter {
 public:
  StageCutter(const StepGraph& uncut, std::span<const NodeId> block_starts,
              const Deployment& deployment)
      : uncut_(uncut), schedule_(deployment.schedule()), clock_(uncut, block_starts, deployment) {
    for (const std::uint32_t block : deployment.pipeline.first_blocks) {
      part_starts_.push_back(block_starts[block]);
    }
    find_crossings();
  }

  // The caller must replace the live ranges of the result.
  StepGraph cut_step() const {
    StepGraph step = uncut_;
    step.part_starts = part_starts_;
    step.crossings = crossings_;
    step.stage_starts = clock_.stage_starts;
    step.step_count = step.stage_starts.back();
    return step;
  }

  void add_node_ranges(NodeId node, std::vector<NodeRange>& ranges) const {
    const auto crossing = crossings_.find(node);
    const std::uint32_t own_part = part_of(node);
    for (const NodeRange& range : uncut_.node_ranges[node]) {
      clock_.add(range, own_part, false, ranges);
      if (crossing == crossings_.end()) continue;
      for (const std::uint32_t part : crossing->second.copies)
        clock_.add(range, part, false, ranges);
      for (const auto& [operand, part] : crossing->second.sends) {
        if (operand != range.what) continue;
        clock_.add(range, part, !far_readers_.at({node, operand}).contains(part), ranges);
      }
    }
  }

  void add_edge_ranges(EdgeId edge, std::vector<EdgeRange>& ranges) const {
    const std::uint32_t part = part_of(uncut_.edges[edge].reader);
    for (const EdgeRange& range : uncut_.edge_ranges[edge]) clock_.add(range, part, false, ranges);
  }

 private:
  std::uint32_t part_of(NodeId node) const { return uncut_.run_of(node, part_starts_); }

  void find_crossings() {
    for (const StepGraph::Link& edge : uncut_.edges) {
      const std::uint32_t part = part_of(edge.reader);
      if (part == part_of(edge.source)) continue;
      far_readers_[{edge.source, uncut_.edge_kinds[edge.kind].source_operand}].insert(part);
    }
    for (const auto& [place, parts] : far_readers_) {
      const auto [node, operand] = place;
      const bool is_result = node < uncut_.kernel_count || !uncut_.edges_by_reader[node].empty();
      is_result ? add_sends(node, operand, *parts.rbegin()) : add_copies(node, parts);
    }
  }

  // A result passes through every part up to its last reader.
  void add_sends(NodeId node, std::uint32_t operand, std::uint32_t last_part) {
    for (std::uint32_t part = part_of(node) + 1; part <= last_part; ++part) {
      crossings_[node].sends.push_back({operand, part});
    }
  }

  // Each stage that reads a weight or an input has one copy of it.
  void add_copies(NodeId node, const std::set<std::uint32_t>& parts) {
    std::set<std::uint32_t> stages{schedule_.stage_of(part_of(node))};
    for (const std::uint32_t part : parts) {
      if (stages.insert(schedule_.stage_of(part)).second) crossings_[node].copies.push_back(part);
    }
  }

  const StepGraph& uncut_;
  Schedule schedule_;
  StageClock clock_;
  std::vector<NodeId> part_starts_;
  std::map<NodeId, StepGraph::Crossing> crossings_;
  // For each operand of a node: the other parts that read it.
  std::map<std::pair<NodeId, std::uint32_t>, std::set<std::uint32_t>> far_readers_;
};

}  // namespace

PassWindows::PassWindows(const StepGraph& step, std::span<const NodeId> block_starts,
                         std::size_t first_block, std::size_t end_block)
    : forward_begin(block_starts[first_block]), forward_end(block_starts[end_block]) {
  const std::vector<TimePoint>& starts = step.order.backward_starts();
  if (starts.empty()) return;
  backward_begin = starts[end_block - 1];
  backward_end = first_block == 0 ? step.step_count : starts[first_block - 1];
}

StepGraph cut_into_stages(const StepGraph& uncut, std::span<const NodeId> block_starts,
                          const Deployment& deployment) {
  const auto cutter = std::make_shared<const StageCutter>(uncut, block_starts, deployment);
  StepGraph step = cutter->cut_step();
  step.node_ranges = {step.nodes.size(), std::bind_front(&StageCutter::add_node_ranges, cutter)};
  step.edge_ranges = {step.edges.size(), std::bind_front(&StageCutter::add_edge_ranges, cutter)};
  return step;
}

}  // namespace shardwright
