#include "mindspore/fusion/depths.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace shardwright {
namespace {

constexpr double kScale = 0x1p512;

// Walks are limited, since along a residual stream each could go back to the first block, which
// would take quadratic time.
constexpr std::size_t kEdgesOfAllWalks = std::size_t{1} << 25;
constexpr std::size_t kLeastEdgesPerWalk = 64;

bool reads_weight(const DepthGraph::Node& node) { return !node.weights.empty(); }

class DepthFinder {
 public:
  explicit DepthFinder(const DepthGraph& graph)
      : graph_(graph),
        edges_per_walk_(
            std::max(kLeastEdgesPerWalk,
                     kEdgesOfAllWalks / (1 + std::ranges::count_if(graph.nodes, reads_weight)))),
        sums_(graph.nodes.size()),
        floors_(graph.nodes.size()),
        last_walk_(graph.nodes.size()) {}

  std::vector<NodeDepth> from_last_to_first() {
    std::vector<NodeDepth> depths;
    pass_back(graph_.outputs, Depth());
    for (std::uint32_t id = graph_.nodes.size(); id-- > 0;) {
      const DepthGraph::Node& node = graph_.nodes[id];
      const std::optional<Depth> depth = std::max(sums_[id], floors_[id]);
      if (!depth) continue;
      if (reads_weight(node)) {
        depths.push_back({id, *depth});
        pass_back(node.inputs, *depth);
      } else {
        raise_floors(node.inputs, *depth);
      }
    }
    return depths;
  }

 private:
  using Inputs = std::span<const std::uint32_t>;
  struct Branch {
    Inputs unseen;
    double distance = 0;
  };

  void pass_back(Inputs inputs, Depth depth) {
    if (!add_to_nearest(inputs, depth)) raise_floors(inputs, depth);
  }

  // Depth first, which reaches each node by the first path in input order. False if cut short.
  bool add_to_nearest(Inputs inputs, Depth depth) {
    ++walk_;
    path_.assign(1, {inputs, 0});
    for (std::size_t edges = 0; !path_.empty();) {
      Branch& branch = path_.back();
      if (branch.unseen.empty()) {
        path_.pop_back();
        continue;
      }
      if (++edges > edges_per_walk_) return false;
      const std::uint32_t id = branch.unseen.front();
      branch.unseen = branch.unseen.subspan(1);
      if (last_walk_[id] == walk_) continue;
      last_walk_[id] = walk_;
      const DepthGraph::Node& node = graph_.nodes[id];
      const double distance = branch.distance + node.computation;
      if (reads_weight(node)) {
        sums_[id] = sums_[id].value_or(Depth()) + (depth + Depth(distance));
      } else {
        path_.push_back({node.inputs, distance});
      }
    }
    return true;
  }

  void raise_floors(Inputs inputs, Depth depth) {
    for (const std::uint32_t id : inputs) {
      floors_[id] =
          std::max(floors_[id].value_or(Depth()), depth + Depth(graph_.nodes[id].computation));
    }
  }

  const DepthGraph& graph_;
  std::size_t edges_per_walk_;
  std::vector<std::optional<Depth>> sums_;
  std::vector<std::optional<Depth>> floors_;  // Least depths, from walks that were cut short.
  std::vector<std::uint32_t> last_walk_;
  std::uint32_t walk_ = 0;
  std::vector<Branch> path_;
};

}  // namespace

Depth::Depth(std::int32_t scale, double value)
    : scale_(value < kScale ? scale : scale + 1), value_(value < kScale ? value : value / kScale) {}

Depth Depth::operator+(const Depth& other) const {
  const Depth& larger = scale_ < other.scale_ ? other : *this;
  return {larger.scale_, scaled_like(larger) + other.scaled_like(larger)};
}

double Depth::scaled_like(const Depth& larger) const {
  if (scale_ == larger.scale_) return value_;
  return scale_ + 1 == larger.scale_ ? value_ / kScale : 0;
}

double Depth::excess_over(const Depth& other) const {
  if (*this <= other) return 0;
  return (value_ - other.scaled_like(*this)) * std::pow(kScale, scale_);
}

std::vector<NodeDepth> depths_of(const DepthGraph& graph) {
  std::vector<NodeDepth> depths = DepthFinder(graph).from_last_to_first();
  std::ranges::sort(depths, [](const NodeDepth& a, const NodeDepth& b) {
    return a.depth != b.depth ? a.depth > b.depth : a.node < b.node;
  });
  return depths;
}

}  // namespace shardwright
