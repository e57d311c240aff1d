#include "io/onnx/onnx_rotary.h"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <set>
#include <utility>

#include "base/name_map.h"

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

bool keeps_elements(std::string_view type) {
  return is_one_of(type, {"Cast", "CastLike", "Expand", "Flatten", "Identity", "Reshape", "Squeeze",
                          "Tile", "Transpose", "Unsqueeze"});
}

bool rearranges(std::string_view type) {
  return is_one_of(type, {"Gather", "GatherElements", "GatherND", "Neg", "SequenceAt", "Slice",
                          "Split", "SplitToSequence"});
}

bool may_be_in_rotation(std::string_view type) {
  return keeps_elements(type) || rearranges(type) || input_of_cosines(type) ||
         is_one_of(type, {"Add", "Concat", "Mul", "Sub"});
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
  void visit(const NamedGraph& graph) {
    for (std::size_t i = 0; i < graph.sources.size(); ++i) {
      sources_[graph.sources[i].name] = &graph.sources.tensor(i);
    }
    for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
      const NamedNode& form = graph.nodes.form_of(i);
      for (const auto& body : form.bodies) visit(*body);
      if (form.inputs.empty() || !may_be_in_rotation(form.type_name)) continue;
      const NamedNode node = graph.nodes[i];
      note_origins(node);
      find_tables(node);
    }
  }

  void settle(NamedGraph& graph) const {
    if (found_.empty()) return;
    graph.sources.change_each([&](NamedTensor& source) {
      if (!found_.contains(source.name)) return;
      source.kind = TensorKind::constant;
      source.kind_in_version_1 = TensorKind::parameter;
    });
  }

 private:
  // The tensor that another was made from, by moving, converting or scaling its elements.
  struct Origin {
    std::string name;
    bool is_rearranged = false;  // Otherwise the elements are all there, and in their order.
  };
  // A product of a table and something that is not stored.
  struct Term {
    std::string table;
    Shape shape;  // The table's.
    Origin factor;
  };

  Origin origin_of(std::string_view name) const {
    const Origin* origin = origins_.find(name);
    return origin == nullptr ? Origin{std::string(name)} : *origin;
  }

  const Tensor* source_behind(std::string_view name) const {
    const Tensor* const* source = sources_.find(origin_of(name).name);
    return source == nullptr ? nullptr : *source;
  }

  bool is_number(std::string_view name) const {
    const Tensor* source = source_behind(name);
    return source != nullptr && element_count(source->shape) == 1;
  }

  // The name of the table that a tensor was made from. A table has positions and frequencies, where
  // a learned scale has only channels.
  std::optional<std::string> table_behind(std::string_view name) const {
    const Tensor* source = source_behind(name);
    const bool is_table = source != nullptr && source->kind == TensorKind::parameter &&
                          std::ssize(source->shape) - std::ranges::count(source->shape, 1) >= 2;
    return is_table ? std::optional(origin_of(name).name) : std::nullopt;
  }

  std::optional<Origin> origin_of_results(const NamedGraph::Node& node) const {
    const std::string& type = node.type_name;
    Origin first = origin_of(node.inputs[0]);
    if (keeps_elements(type)) return first;
    if (type == "Mul" && node.inputs.size() == 2) {
      if (is_number(node.inputs[1])) return first;
      if (is_number(node.inputs[0])) return origin_of(node.inputs[1]);
    }
    const auto is_of_first = [&](const std::string& name) {
      return origin_of(name).name == first.name;
    };
    const bool is_rearranged =
        rearranges(type) || (type == "Concat" && std::ranges::all_of(node.inputs, is_of_first));
    return is_rearranged ? std::optional(Origin{first.name, true}) : std::nullopt;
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
        if (const auto table = table_behind(node.inputs[i])) found_.insert(*table);
      }
    } else if (node.inputs.size() == 2 && node.outputs.size() == 1) {
      if (type == "Mul") note_product(node.inputs[0], node.inputs[1], node.outputs[0]);
      if (type == "Mul") note_product(node.inputs[1], node.inputs[0], node.outputs[0]);
      if (type == "Add" || type == "Sub") note_sum(node.inputs[0], node.inputs[1]);
    }
  }

  void note_product(std::string_view stored, std::string_view factor, std::string_view product) {
    const std::optional<std::string> table = table_behind(stored);
    if (!table || source_behind(factor) != nullptr) return;
    terms_[product] = {*table, source_behind(stored)->shape, origin_of(factor)};
    if (is_named_for_angles(*table)) found_.insert(*table);
  }

  // A rotation is x cos + y sin, where x and y are two arrangements or parts of one tensor.
  void note_sum(std::string_view left, std::string_view right) {
    const Term* x = terms_.find(origin_of(left).name);
    const Term* y = terms_.find(origin_of(right).name);
    if (x == nullptr || y == nullptr) return;
    if (x->shape == y->shape && x->factor.name == y->factor.name &&
        (x->factor.is_rearranged || y->factor.is_rearranged)) {
      found_.insert({x->table, y->table});
    }
  }

  NameMap<const Tensor*> sources_;
  NameMap<Origin> origins_;
  NameMap<Term> terms_;
  std::set<std::string> found_;
};

}  // namespace

void settle_rotary_tables(NamedGraph& graph) {
  RotaryTables tables;
  tables.visit(graph);
  for (NamedGraph* part : with_bodies(graph)) tables.settle(*part);
}

}  // namespace shardwright
