#include "io/onnx/onnx_rotary.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <utility>

namespace shardwright {
namespace {

// The input of a fused operator that holds the cosines. The sines follow.
std::optional<std::size_t> input_of_cosines(std::string_view type_name) {
  static const std::map<std::string_view, std::size_t> inputs{
      {"RotaryEmbedding", 1},
      {"com.microsoft.GroupQueryAttention", 7},
      {"com.microsoft.PagedAttention", 8},
      {"com.microsoft.RotaryEmbedding", 2},
      {"com.microsoft.SparseAttention", 9}};
  const auto entry = inputs.find(type_name);
  return entry == inputs.end() ? std::nullopt : std::optional(entry->second);
}

bool is_one_of(std::string_view type_name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, type_name) > 0;
}

// As in "rotary_emb.cos_cached" and "freqs_sin".
bool is_named_for_angles(const std::string& name) {
  std::vector<std::string> words;
  boost::split(words, name.substr(name.find_last_of("./") + 1), !boost::is_alpha());
  return std::ranges::count(words, "cos") + std::ranges::count(words, "sin") > 0;
}

class RotaryTables {
 public:
  // Nodes come after their producers.
  void visit(NamedGraph& graph) {
    for (NamedTensor& source : graph.sources) sources_[source.name] = &source;
    for (NamedGraph::Node& node : graph.nodes) {
      for (NamedGraph& body : node.bodies) visit(body);
      if (node.inputs.empty()) continue;
      note_origins(node);
      find_tables(node);
    }
  }

  void settle() const {
    for (NamedTensor* table : found_) {
      table->kind = TensorKind::constant;
      table->kind_in_version_1 = TensorKind::parameter;
    }
  }

 private:
  // The tensor that another was made from, by moving, converting or scaling its elements.
  struct Origin {
    std::string_view name;
    bool is_rearranged = false;  // Otherwise the elements are all there, and in their order.
  };
  // A product of a table and something that is not stored.
  struct Term {
    NamedTensor* table = nullptr;
    Origin factor;
  };

  Origin origin_of(std::string_view name) const {
    const auto entry = origins_.find(name);
    return entry == origins_.end() ? Origin{name} : entry->second;
  }

  NamedTensor* source_behind(std::string_view name) const {
    const auto entry = sources_.find(origin_of(name).name);
    return entry == sources_.end() ? nullptr : entry->second;
  }

  bool is_number(std::string_view name) const {
    const NamedTensor* source = source_behind(name);
    return source != nullptr && element_count(source->shape) == 1;
  }

  // A table has positions and frequencies, where a learned scale has only channels.
  NamedTensor* table_behind(std::string_view name) const {
    NamedTensor* source = source_behind(name);
    const bool is_table = source != nullptr && source->kind == TensorKind::parameter &&
                          std::ssize(source->shape) - std::ranges::count(source->shape, 1) >= 2;
    return is_table ? source : nullptr;
  }

  std::optional<Origin> origin_of_results(const NamedGraph::Node& node) const {
    const std::string& type = node.type_name;
    const Origin first = origin_of(node.inputs[0]);
    if (is_one_of(type, {"Cast", "CastLike", "Expand", "Flatten", "Identity", "Reshape", "Squeeze",
                         "Tile", "Transpose", "Unsqueeze"})) {
      return first;
    }
    if (type == "Mul" && node.inputs.size() == 2) {
      if (is_number(node.inputs[1])) return first;
      if (is_number(node.inputs[0])) return origin_of(node.inputs[1]);
    }
    const auto is_of_first = [&](const std::string& name) {
      return origin_of(name).name == first.name;
    };
    const bool rearranges = is_one_of(type, {"Gather", "GatherElements", "GatherND", "Neg",
                                             "SequenceAt", "Slice", "Split", "SplitToSequence"}) ||
                            (type == "Concat" && std::ranges::all_of(node.inputs, is_of_first));
    return rearranges ? std::optional(Origin{first.name, true}) : std::nullopt;
  }

  void note_origins(const NamedGraph::Node& node) {
    const std::optional<Origin> origin = origin_of_results(node);
    if (!origin) return;
    for (const std::string& output : node.outputs) origins_[output] = *origin;
  }

  void find_tables(const NamedGraph::Node& node) {
    const std::string& type = node.type_name;
    if (const std::optional<std::size_t> first = input_of_cosines(type)) {
      for (std::size_t i = *first; i < std::min(*first + 2, node.inputs.size()); ++i) {
        if (NamedTensor* table = table_behind(node.inputs[i])) found_.push_back(table);
      }
    } else if (node.inputs.size() == 2 && node.outputs.size() == 1) {
      if (type == "Mul") note_product(node.inputs[0], node.inputs[1], node.outputs[0]);
      if (type == "Mul") note_product(node.inputs[1], node.inputs[0], node.outputs[0]);
      if (type == "Add" || type == "Sub") note_sum(node.inputs[0], node.inputs[1]);
    }
  }

  void note_product(std::string_view stored, std::string_view factor, std::string_view product) {
    NamedTensor* table = table_behind(stored);
    if (table == nullptr || source_behind(factor) != nullptr) return;
    terms_[product] = {table, origin_of(factor)};
    if (is_named_for_angles(table->name)) found_.push_back(table);
  }

  // A rotation is x cos + y sin, where x and y are two arrangements or parts of one tensor.
  void note_sum(std::string_view left, std::string_view right) {
    const auto first = terms_.find(origin_of(left).name);
    const auto second = terms_.find(origin_of(right).name);
    if (first == terms_.end() || second == terms_.end()) return;
    const Term& x = first->second;
    const Term& y = second->second;
    if (x.table->shape == y.table->shape && x.factor.name == y.factor.name &&
        (x.factor.is_rearranged || y.factor.is_rearranged)) {
      found_.insert(found_.end(), {x.table, y.table});
    }
  }

  std::unordered_map<std::string_view, NamedTensor*> sources_;
  std::unordered_map<std::string_view, Origin> origins_;
  std::unordered_map<std::string_view, Term> terms_;
  std::vector<NamedTensor*> found_;
};

}  // namespace

void settle_rotary_tables(NamedGraph& graph) {
  RotaryTables tables;
  tables.visit(graph);
  tables.settle();
}

}  // namespace shardwright
