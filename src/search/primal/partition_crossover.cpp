#include "search/primal/partition_crossover.h"

#include "base/disjoint_sets.h"

namespace shardwright {
namespace {

constexpr std::uint32_t kUnchanged = std::numeric_limits<std::uint32_t>::max();

// The components within one part. They are fragments, since a component may continue through a
// separator into other parts.
struct Fragments {
  struct Event {
    std::uint32_t fragment = 0;
    TimePoint point = 0;
    Bytes bytes = 0;  // How much the fragment's change in memory rises at this time point.
  };

  std::vector<WideCost> costs;
  std::vector<Event> events;
  // The fragment of each boundary node, or kUnchanged.
  std::vector<std::uint32_t> of_boundary;

  static auto fields(auto& self) { return std::tie(self.costs, self.events, self.of_boundary); }
};

WideCost widen(Cost cost) { return cost == kForbidden ? kViolation : cost; }

// Numbers the connected sets of changed nodes, and returns how many there are.
std::uint32_t label_changes(const Problem& problem, std::span<const Strategy> from,
                            std::span<const Strategy> to, std::vector<std::uint32_t>& labels) {
  DisjointSets sets(problem.node_count());
  for (const Edge& edge : problem.edges) {
    if (from[edge.first] != to[edge.first] && from[edge.second] != to[edge.second]) {
      sets.unite(edge.first, edge.second);
    }
  }
  std::uint32_t count = 0;
  labels.assign(problem.node_count(), kUnchanged);
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (from[node] != to[node]) {
      labels[node] = sets.find(node) == node ? count++ : labels[sets.find(node)];
    }
  }
  return count;
}

// Sorts the events, and leaves at most one for each fragment and time point.
void merge_events(std::vector<Fragments::Event>& events) {
  const auto key = [](const Fragments::Event& event) {
    return std::uint64_t{event.fragment} << 32 | event.point;
  };
  std::ranges::sort(events, {}, key);
  std::size_t count = 0;
  for (const Fragments::Event& event : events) {
    if (count > 0 && key(events[count - 1]) == key(event)) {
      events[count - 1].bytes += event.bytes;
    } else {
      events[count++] = event;
    }
  }
  events.resize(count);
}

Fragments find_fragments(const RegionProblem& part, std::span<const Strategy> from,
                         std::span<const Strategy> to, std::vector<std::uint32_t>& labels) {
  const Problem& problem = part.problem;
  Fragments fragments;
  fragments.costs.resize(label_changes(problem, from, to, labels));
  fragments.of_boundary.assign(labels.begin() + part.interior_count(), labels.end());
  const auto label_of = [&](const Edge& edge) {
    return std::min(labels[edge.first], labels[edge.second]);
  };
  const auto add_cost = [&](std::uint32_t label, TableId table, auto before, auto after) {
    const Table costs = problem.tables[table];
    fragments.costs[label] += widen(costs[after]) - widen(costs[before]);
  };
  const auto add_memory = [&](std::uint32_t label, const MemoryTerm& term, auto before,
                              auto after) {
    const Bytes change = problem.tables[term.bytes][after] - problem.tables[term.bytes][before];
    if (change == 0) return;
    fragments.events.push_back({label, term.begin, change});
    fragments.events.push_back({label, term.end, -change});
  };

  for (NodeId node = 0; node < problem.node_count(); ++node) {
    if (labels[node] == kUnchanged) continue;
    add_cost(labels[node], problem.node_costs[node], from[node], to[node]);
  }
  for (const Edge& edge : problem.edges) {
    if (label_of(edge) == kUnchanged) continue;
    add_cost(label_of(edge), edge.costs, problem.entry_of(edge, from), problem.entry_of(edge, to));
  }
  for (const MemoryTerm& term : problem.node_memory) {
    if (labels[term.owner] == kUnchanged) continue;
    add_memory(labels[term.owner], term, from[term.owner], to[term.owner]);
  }
  for (const MemoryTerm& term : problem.edge_memory) {
    const Edge& edge = problem.edges[term.owner];
    if (label_of(edge) == kUnchanged) continue;
    add_memory(label_of(edge), term, problem.entry_of(edge, from), problem.entry_of(edge, to));
  }
  merge_events(fragments.events);
  return fragments;
}

// The component of each fragment. Fragments that share a separator are one component. The last part
// is the separators' own, and `starts` says where each part's fragments begin in a common
// numbering.
std::vector<std::uint32_t> join_fragments(const Regions& regions, std::span<const Fragments> parts,
                                          std::span<const std::uint32_t> starts) {
  DisjointSets sets(starts.back());
  for (RegionId region = 0; region < regions.region_count(); ++region) {
    const std::span<const NodeId> boundary = regions.boundary_of(region);
    for (std::size_t i = 0; i < boundary.size(); ++i) {
      if (parts[region].of_boundary[i] == kUnchanged) continue;
      sets.unite(starts[region] + parts[region].of_boundary[i],
                 starts[regions.region_count()] + parts.back().of_boundary[boundary[i]]);
    }
  }
  std::vector<std::uint32_t> components(starts.back());
  std::uint32_t count = 0;
  for (std::uint32_t fragment = 0; fragment < components.size(); ++fragment) {
    components[fragment] =
        sets.find(fragment) == fragment ? count++ : components[sets.find(fragment)];
  }
  return components;
}

std::vector<Component> sum_fragments(std::span<const Fragments> parts,
                                     std::span<const std::uint32_t> starts,
                                     std::span<const std::uint32_t> component_of) {
  std::vector<Component> components(component_of.empty() ? 0 : std::ranges::max(component_of) + 1);
  std::vector<Fragments::Event> events;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const auto of_part = component_of.subspan(starts[part]);
    for (std::size_t i = 0; i < parts[part].costs.size(); ++i) {
      components[of_part[i]].cost += parts[part].costs[i];
    }
    for (const Fragments::Event& event : parts[part].events) {
      events.push_back({of_part[event.fragment], event.point, event.bytes});
    }
  }
  merge_events(events);
  Bytes level = 0;  // Back at zero after each component's last event.
  for (std::size_t i = 0; i < events.size(); ++i) {
    level += events[i].bytes;
    if (level == 0) continue;
    components[events[i].fragment].memory.push_back({events[i].point, events[i + 1].point, level});
  }
  return components;
}

}  // namespace

void Component::add_to(Profile& profile, Bytes sign) const {
  for (const Interval interval : memory) {
    const Bytes change = sign * interval.bytes;
    for (std::size_t point = interval.begin; point < interval.end; ++point)
      profile[point] += change;
  }
}

Bytes Component::bytes_at(TimePoint point) const {
  const auto interval = std::ranges::upper_bound(memory, point, {}, &Interval::end);
  return interval != memory.end() && interval->begin <= point ? interval->bytes : 0;
}

PartitionCrossover::PartitionCrossover(const Regions& regions, const Assignment& from,
                                       const Assignment& to)
    : to_(to), component_of_(regions.parts().size()) {
  const auto fragments_of = [&](std::size_t index) {
    return find_fragments(regions.parts()[index], from[index], to[index], component_of_[index]);
  };
  std::vector<Fragments> parts = regions.gather(fragments_of);
  parts.push_back(fragments_of(regions.separator_index()));
  std::vector<std::uint32_t> starts{0};
  for (const Fragments& part : parts) {
    starts.push_back(starts.back() + static_cast<std::uint32_t>(part.costs.size()));
  }

  const std::vector<std::uint32_t> component_of_fragment = join_fragments(regions, parts, starts);
  components_ = sum_fragments(parts, starts, component_of_fragment);
  for (std::size_t index = 0; index < component_of_.size(); ++index) {
    const std::uint32_t start = starts[std::min(regions.parts()[index].id, regions.region_count())];
    for (std::uint32_t& label : component_of_[index]) {
      if (label != kUnchanged) label = component_of_fragment[start + label];
    }
  }
}

void PartitionCrossover::apply(const std::vector<bool>& is_taken,
                               EvaluatedAssignment& assignment) const {
  ProfileBuilder change(static_cast<TimePoint>(assignment.excess.size()));
  for (std::size_t i = 0; i < components_.size(); ++i) {
    if (!is_taken[i]) continue;
    assignment.cost += components_[i].cost;
    for (const Component::Interval& interval : components_[i].memory) {
      change.add(interval.begin, interval.end, interval.bytes);
    }
  }
  std::ranges::transform(assignment.excess, change.build(), assignment.excess.begin(), std::plus{});
  for (std::size_t part = 0; part < component_of_.size(); ++part) {
    for (NodeId node = 0; node < component_of_[part].size(); ++node) {
      const std::uint32_t component = component_of_[part][node];
      if (component != kUnchanged && is_taken[component])
        assignment.strategies[part][node] = to_[part][node];
    }
  }
}

}  // namespace shardwright
