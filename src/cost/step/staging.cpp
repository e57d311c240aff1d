#include "cost/step/staging.h"

#include <algorithm>
#include <map>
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

class StageCutter {
 public:
  StageCutter(StepGraph step, std::span<const NodeId> block_starts, const Deployment& deployment)
      : step_(std::move(step)),
        schedule_(deployment.schedule()),
        clock_(step_, block_starts, deployment) {
    std::vector<NodeId> starts;
    for (const std::uint32_t block : deployment.pipeline.first_blocks) {
      starts.push_back(block_starts[block]);
    }
    starts.push_back(step_.kernel_count);
    step_.parts = runs_of_nodes(step_, starts);
    is_result_.resize(step_.nodes.size());
    std::fill_n(is_result_.begin(), step_.kernel_count, true);
    for (const StepGraph::Link& edge : step_.edges) {
      is_result_[edge.reader] = true;
      const std::uint32_t part = step_.parts[edge.reader];
      if (part == step_.parts[edge.source]) continue;
      far_readers_[{edge.source, step_.edge_kinds[edge.kind].source_operand}].insert(part);
    }
  }

  StepGraph run() {
    for (const auto& [place, parts] : far_readers_) {
      is_result_[place.first] ? add_sends(place.first, place.second, *parts.rbegin())
                              : add_copies(place.first, parts);
    }
    for (NodeId node = 0; node < step_.nodes.size(); ++node) move_ranges_of(node);
    for (StepGraph::Link& edge : step_.edges) {
      for (const auto& range : std::exchange(edge.live_ranges, {})) {
        clock_.add(range, step_.parts[edge.reader], false, edge.live_ranges);
      }
    }
    step_.stage_starts = clock_.stage_starts;
    step_.step_count = step_.stage_starts.back();
    return std::move(step_);
  }

 private:
  // A result passes through every part up to its last reader.
  void add_sends(NodeId node, std::uint32_t operand, std::uint32_t last_part) {
    for (std::uint32_t part = step_.parts[node] + 1; part <= last_part; ++part) {
      step_.crossings[node].sends.push_back({operand, part});
    }
  }

  // Each stage that reads a weight or an input has one copy of it.
  void add_copies(NodeId node, const std::set<std::uint32_t>& parts) {
    std::set<std::uint32_t> stages{schedule_.stage_of(step_.parts[node])};
    for (const std::uint32_t part : parts) {
      if (stages.insert(schedule_.stage_of(part)).second)
        step_.crossings[node].copies.push_back(part);
    }
  }

  void move_ranges_of(NodeId node) {
    auto& ranges = step_.nodes[node].live_ranges;
    const auto crossing = step_.crossings.find(node);
    for (const auto& range : std::exchange(ranges, {})) {
      clock_.add(range, step_.parts[node], false, ranges);
      if (crossing == step_.crossings.end()) continue;
      for (const std::uint32_t part : crossing->second.copies)
        clock_.add(range, part, false, ranges);
      for (const auto& [operand, part] : crossing->second.sends) {
        if (operand != range.what) continue;
        clock_.add(range, part, !far_readers_.at({node, operand}).contains(part), ranges);
      }
    }
  }

  StepGraph step_;
  Schedule schedule_;
  StageClock clock_;
  std::vector<bool> is_result_;  // By node. The others are weights and inputs.
  // For each operand of a node: the other parts that read it.
  std::map<std::pair<NodeId, std::uint32_t>, std::set<std::uint32_t>> far_readers_;
};

}  // namespace

std::vector<std::uint32_t> runs_of_nodes(const StepGraph& step, std::span<const NodeId> starts) {
  // Each node is placed by a kernel. A waypoint serves its reader, and goes with that.
  std::vector<NodeId> kernels(step.nodes.size(), step.kernel_count);
  for (NodeId kernel = 0; kernel < step.kernel_count; ++kernel) kernels[kernel] = kernel;
  for (const StepGraph::Link& edge : step.edges) {
    if (edge.source >= step.kernel_count) {
      const bool is_waypoint = step.kind_of(edge.source).is_waypoint;
      kernels[edge.source] =
          is_waypoint ? edge.reader : std::min(kernels[edge.source], edge.reader);
    } else if (edge.reader >= step.kernel_count) {
      kernels[edge.reader] = edge.source;
    }
  }
  std::vector<std::uint32_t> runs;
  runs.reserve(kernels.size());
  for (const NodeId kernel : kernels) {
    runs.push_back(kernel == step.kernel_count
                       ? 0
                       : std::ranges::upper_bound(starts, kernel) - starts.begin() - 1);
  }
  return runs;
}

PassWindows::PassWindows(const StepGraph& step, std::span<const NodeId> block_starts,
                         std::size_t first_block, std::size_t end_block)
    : forward_begin(block_starts[first_block]), forward_end(block_starts[end_block]) {
  if (step.backward_starts.empty()) return;
  backward_begin = step.backward_starts[end_block - 1];
  backward_end = first_block == 0 ? step.step_count : step.backward_starts[first_block - 1];
}

StepGraph cut_into_stages(StepGraph step, std::span<const NodeId> block_starts,
                          const Deployment& deployment) {
  return StageCutter(std::move(step), block_starts, deployment).run();
}

}  // namespace shardwright
