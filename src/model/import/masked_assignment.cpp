#include "model/import/masked_assignment.h"

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace shardwright {
namespace {

using Node = NamedGraph::Node;

class Rewriter {
 public:
  explicit Rewriter(NamedGraph& graph)
      : graph_(graph), nodes_(graph.nodes.begin(), graph.nodes.end()) {
    for (const NamedTensor& source : graph.sources) {
      if (source.shape.empty()) scalars_.insert(source.name);
    }
    for (const Node& node : nodes_) {
      if (node.outputs.size() == 1 && !node.inputs.empty()) producers_[node.outputs[0]] = &node;
    }
  }

  void run() {
    for (Node& node : nodes_) {
      if (node.type_name == "ScatterND" && node.inputs.size() == 3) rewrite(node);
    }
    if (!released_.empty()) drop_unread();
  }

 private:
  // The producer of one of `node`'s inputs, if it has this type, and otherwise null. A null `node`
  // gives null, so that calls can be chained.
  const Node* before(const Node* node, std::size_t input, std::string_view type_name) const {
    if (node == nullptr || input >= node->inputs.size()) return nullptr;
    const auto entry = producers_.find(node->inputs[input]);
    return entry != producers_.end() && entry->second->type_name == type_name ? entry->second
                                                                              : nullptr;
  }

  void rewrite(Node& scatter) {
    const Node* mask = before(before(before(&scatter, 1, "Transpose"), 0, "NonZero"), 0, "Expand");
    const Node* sizes = before(mask, 1, "Shape");
    const Node* flattened = before(&scatter, 2, "Reshape");
    const Node* copies =
        flattened != nullptr ? before(flattened, 0, "Expand") : before(&scatter, 2, "Expand");
    const std::string* reduction = scatter.attributes.find_text("reduction");
    if (sizes == nullptr || sizes->inputs[0] != scatter.inputs[0] || copies == nullptr ||
        !scalars_.contains(copies->inputs[0]) || (reduction != nullptr && *reduction != "none")) {
      return;
    }
    released_.insert({scatter.inputs[1], scatter.inputs[2]});
    scatter.type_name = "Where";
    scatter.inputs = {mask->outputs[0], copies->inputs[0], scatter.inputs[0]};
  }

  // Exporters write a node after its inputs, so going backwards meets all its readers first.
  void drop_unread() {
    std::unordered_set<std::string> read(graph_.outputs.begin(), graph_.outputs.end());
    std::vector<Node> kept;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (node->outputs.size() == 1 && released_.contains(node->outputs[0]) &&
          !read.contains(node->outputs[0])) {
        released_.insert(node->inputs.begin(), node->inputs.end());
      } else {
        read.insert(node->inputs.begin(), node->inputs.end());
        read.insert(node->captures.begin(), node->captures.end());
        kept.push_back(std::move(*node));
      }
    }
    std::ranges::reverse(kept);
    graph_.nodes = NamedNodeList();
    for (Node& node : kept) graph_.nodes.push_back(std::move(node));
  }

  NamedGraph& graph_;
  std::vector<Node> nodes_;
  std::unordered_set<std::string> scalars_;
  std::unordered_map<std::string_view, const Node*> producers_;
  std::unordered_set<std::string> released_;  // Tensors that have lost a reader.
};

}  // namespace

void rewrite_masked_assignments(NamedGraph& graph) {
  const std::vector<NamedGraph*> parts = with_bodies(graph);
  // Inner bodies come first, since rewriting a graph may drop a node with its bodies.
  for (NamedGraph* part : boost::adaptors::reverse(parts)) {
    if (part->nodes.has_type("ScatterND")) Rewriter(*part).run();
  }
}

}  // namespace shardwright
