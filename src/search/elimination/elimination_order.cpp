#include "search/elimination/elimination_order.h"

#include <array>
#include <bit>
#include <optional>
#include <queue>

namespace shardwright {
namespace {

constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

// The graph under elimination, as overlapping cliques. Unlike lists of neighbours, these let a hub
// of any degree gain and lose neighbours in constant time.
class CliqueGraph {
 public:
  CliqueGraph(std::size_t node_count, std::size_t expected_members)
      : first_links_(node_count, kNone), last_seen_(node_count) {
    members_.reserve(expected_members);
    links_.reserve(expected_members);
  }

  void add_clique(std::span<const NodeId> nodes) {
    if (nodes.size() < 2) return;
    const auto begin = static_cast<std::uint32_t>(members_.size());
    members_.insert(members_.end(), nodes.begin(), nodes.end());
    for (const NodeId node : nodes) {
      links_.push_back({begin, static_cast<std::uint32_t>(members_.size()), first_links_[node]});
      first_links_[node] = static_cast<std::uint32_t>(links_.size() - 1);
    }
  }

  void remove(NodeId node) { last_seen_[node] = kNone; }
  bool contains(NodeId node) const { return last_seen_[node] != kNone; }

  // Calls `visit` once for each neighbour, until it returns false.
  void visit_neighbours(NodeId node, const auto& visit) {
    last_seen_[node] = ++visit_count_;
    for (std::uint32_t* link = &first_links_[node]; *link != kNone;) {
      Link& clique = links_[*link];
      bool adds_neighbour = false;
      for (std::uint32_t i = clique.begin; i < clique.end; ++i) {
        const NodeId other = members_[i];
        if (last_seen_[other] >= visit_count_) continue;
        last_seen_[other] = visit_count_;
        adds_neighbour = true;
        if (!visit(other)) return;
      }
      if (adds_neighbour) {
        link = &clique.next;
      } else {
        *link = clique.next;
      }
    }
  }

 private:
  struct Link {
    std::uint32_t begin = 0;  // The clique is members_[begin, end).
    std::uint32_t end = 0;
    std::uint32_t next = kNone;
  };

  std::vector<NodeId> members_;
  std::vector<Link> links_;
  std::vector<std::uint32_t> first_links_;
  std::vector<std::uint32_t> last_seen_;  // By number of the visit. A removed node has kNone.
  std::uint32_t visit_count_ = 0;
};

class Orderer {
 public:
  Orderer(const Scopes& scopes, std::vector<Strategy> sizes, NodeId eliminated_count,
          std::size_t table_limit, Random random)
      : order_{{}, std::move(sizes), 0},
        eliminated_count_(eliminated_count),
        table_limit_(table_limit),
        random_(random),
        graph_(order_.sizes.size(), 3 * scopes.nodes.size()),
        classes_(eliminated_count, kNone) {
    for (NodeId node = 0; node < order_.sizes.size(); ++node) {
      if (order_.sizes[node] == 1) graph_.remove(node);
      if (is_pending(node)) ++pending_count_;
    }
    std::uint32_t begin = 0;
    for (const std::uint32_t end : scopes.ends) {
      graph_.add_clique(std::span(scopes.nodes).subspan(begin, end - begin));
      begin = end;
    }
  }

  EliminationOrder run() {
    for (NodeId node = eliminated_count_; node-- > 0;) classify(node);
    while (pending_count_ > 0) {
      if (const std::optional<NodeId> node = cheapest()) {
        eliminate(*node);
      } else {
        fix(best_to_fix());
      }
    }
    return std::move(order_);
  }

 private:
  bool is_pending(NodeId node) const { return node < eliminated_count_ && graph_.contains(node); }

  // Puts a node in the class of the table that eliminating it would make. The sizes of consecutive
  // classes differ by a factor of sqrt(2).
  void classify(NodeId node) {
    if (!is_pending(node)) return;
    std::uint64_t entries = 1;
    graph_.visit_neighbours(
        node, [&](NodeId other) { return (entries *= order_.sizes[other]) <= table_limit_; });
    const std::uint32_t size_class =
        entries > table_limit_ ? kNone : std::bit_width(entries * entries) - 1;
    if (size_class == classes_[node]) return;
    classes_[node] = size_class;
    if (size_class == kNone) return;
    by_class_[size_class].push_back(node);
    lowest_class_ = std::min(lowest_class_, size_class);
  }

  std::optional<NodeId> cheapest() {
    for (; lowest_class_ < by_class_.size(); ++lowest_class_) {
      std::vector<NodeId>& nodes = by_class_[lowest_class_];
      while (!nodes.empty()) {
        const NodeId node = nodes.back();
        nodes.pop_back();
        if (is_pending(node) && classes_[node] == lowest_class_) return node;
      }
    }
    return std::nullopt;
  }

  void list_neighbours(NodeId node) {
    neighbours_.clear();
    graph_.visit_neighbours(node, [&](NodeId other) {
      neighbours_.push_back(other);
      return true;
    });
  }

  void remove(NodeId node) {
    if (is_pending(node)) --pending_count_;
    graph_.remove(node);
  }

  void eliminate(NodeId node) {
    list_neighbours(node);
    remove(node);
    order_.nodes.push_back(node);
    std::size_t entries = 1;
    for (const NodeId other : neighbours_) entries *= order_.sizes[other];
    order_.entries_made += entries;
    graph_.add_clique(neighbours_);
    for (const NodeId other : neighbours_) classify(other);
  }

  void fix(NodeId node) {
    list_neighbours(node);
    order_.sizes[node] = 1;
    remove(node);
    for (const NodeId other : neighbours_) classify(other);
  }

  // How much fixing this node would help: its size times its edges that block an elimination. The
  // random factor lets every hub stay free in some eliminations.
  double fixing_score(NodeId node) {
    if (!graph_.contains(node)) return 0;
    double blocked = 0;
    graph_.visit_neighbours(node, [&](NodeId other) {
      blocked += is_pending(other) || is_pending(node) ? 1 : 0;
      return true;
    });
    const double noise = random_.derive(node).uniform();
    return blocked * order_.sizes[node] * noise * noise;
  }

  // The node with the highest score. Scores mostly fall, so the queue keeps stale ones, and only
  // its top is recomputed.
  NodeId best_to_fix() {
    for (;;) {
      if (by_fixing_score_.empty()) {
        for (NodeId node = 0; node < order_.sizes.size(); ++node) {
          if (graph_.contains(node)) by_fixing_score_.emplace(fixing_score(node), node);
        }
      }
      const auto [known, node] = by_fixing_score_.top();
      by_fixing_score_.pop();
      const double current = fixing_score(node);
      if (current == 0) continue;
      by_fixing_score_.emplace(current, node);
      if (current >= known) return node;
    }
  }

  EliminationOrder order_;
  NodeId eliminated_count_;
  std::size_t table_limit_;
  Random random_;
  CliqueGraph graph_;
  NodeId pending_count_ = 0;
  std::vector<std::uint32_t> classes_;
  std::array<std::vector<NodeId>, 64> by_class_;
  std::uint32_t lowest_class_ = 0;
  std::priority_queue<std::pair<double, NodeId>> by_fixing_score_;
  std::vector<NodeId> neighbours_;
};

}  // namespace

EliminationOrder choose_order(const Scopes& scopes, std::vector<Strategy> sizes,
                              NodeId eliminated_count, std::size_t table_limit, Random random) {
  return Orderer(scopes, std::move(sizes), eliminated_count, table_limit, random).run();
}

}  // namespace shardwright
