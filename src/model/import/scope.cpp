#include "model/import/scope.h"

#include <fmt/format.h>

namespace shardwright::linking {

TensorId tensor_in(const Value& value, const std::string& name) {
  if (const auto* id = std::get_if<TensorId>(&value)) return *id;
  throw InputError(fmt::format(
      "it needs a tensor, but '{}' is {}; correct the graph", name,
      std::holds_alternative<EmptyOptional>(value) ? "an empty optional" : "a sequence"));
}

std::string Target::made_up_name(const std::string& wish) {
  if (!tensor_names) {
    tensor_names.emplace();
    for (TensorId id = 0; id < graph.tensor_count(); ++id) tensor_names->reserve(graph.name_of(id));
  }
  return tensor_names->like(wish);
}

std::string Target::name_from_file(const std::string& name) {
  return tensor_names ? tensor_names->like(name) : name;
}

Scope::Scope(const Scope& outer, const Node& loop, std::int64_t iteration)
    : target_(outer.target_),
      outer_(&outer),
      prefix_in_file_(loop.name + "/"),
      prefix_in_graph_(fmt::format("{}/{}/", outer.name_in_graph(loop.name), iteration)) {}

std::string Scope::name_in_graph(const std::string& name) const {
  if (!is_iteration()) return name;
  return prefix_in_graph_ +
         name.substr(name.starts_with(prefix_in_file_) ? prefix_in_file_.size() : 0);
}

std::string Scope::new_tensor_name(const std::string& name) const {
  return name.empty() ? name : target_.made_up_name(name_in_graph(name));
}

std::string Scope::name_of_result(const std::string& name) const {
  return name.empty() || is_iteration() ? new_tensor_name(name) : target_.name_from_file(name);
}

void Scope::bind(const std::string& name, Value value) {
  // Each insertion makes a copy, so a chain of them takes memory by the square of its length.
  constexpr std::size_t kMostElementsInScope = std::size_t{1} << 25;
  const auto* sequence = std::get_if<SharedSequence>(&value);
  if (sequence != nullptr && sequence->use_count() == 1) element_count_ += (*sequence)->size();
  if (element_count_ > kMostElementsInScope) {
    throw InputError("the graph's sequences have over 2^25 tensors in all; plan a part of it");
  }
  if (!name.empty() && !values_.try_emplace(name, std::move(value)).second) {
    throw InputError(fmt::format("two tensors are named '{}'; rename one", name));
  }
}

const Value* Scope::find(const std::string& name) const {
  if (const Value* own = values_.find(name)) return own;
  return outer_ == nullptr ? nullptr : outer_->find(name);
}

const Value& Scope::value_named(const std::string& name) const {
  if (const Value* value = find(name)) return *value;
  if (name.empty()) throw InputError("an input is missing; add it");
  throw InputError(fmt::format("nothing defines '{}'; correct the name", name));
}

TensorId Scope::tensor_named(const std::string& name) const {
  return tensor_in(value_named(name), name);
}

const Sequence& Scope::sequence_named(const std::string& name) const {
  if (const auto* sequence = std::get_if<SharedSequence>(&value_named(name))) return **sequence;
  throw InputError(fmt::format("it needs a sequence, but '{}' is none; correct the graph", name));
}

Call Scope::call_of(const Node& node) const {
  Call call{{}, node.attributes, node.outputs.size()};
  for (const std::string& name : node.inputs) {
    const TensorId* id = std::get_if<TensorId>(find(name));
    id == nullptr ? call.add_input(nullptr, "")
                  : call.add_input(&tensor(*id), target_.graph.name_of(*id));
  }
  return call;
}

TensorId Scope::add_constant(const std::string& name, ElementType type, std::int64_t value) const {
  return target_.graph.add_tensor(
      {new_tensor_name(name), {{}, type, TensorKind::constant, Integers{value}}});
}

TensorId Scope::apply(const Node& origin, const std::string& name, std::string_view type_name,
                      std::vector<TensorId> inputs, const Attributes& attributes) const {
  const std::string result = new_tensor_name(name);
  return target_.graph
      .add_operator(result, type_name, std::move(inputs), {result}, attributes, origin.notes)
      .outputs.front();
}

Sequence Scope::split(const Node& origin, const std::string& operator_name, const std::string& name,
                      TensorId whole, std::size_t axis, const Integers& sizes,
                      bool drops_axis) const {
  if (sizes.empty() && tensor(whole).shape[axis] == 0) return {};
  count_unrolled(std::ssize(sizes));
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    names.push_back(new_tensor_name(fmt::format("{}[{}]", name, i)));
  }
  const Attributes attributes{{"axis", {static_cast<std::int64_t>(axis)}}, {"split", sizes}};
  const Operator& op = target_.graph.add_operator(name_in_graph(operator_name), "Split", {whole},
                                                  names, attributes, origin.notes);
  Sequence parts;
  for (const TensorId part : op.outputs) {
    parts.push_back({part, drops_axis ? std::optional<std::uint8_t>(axis) : std::nullopt});
  }
  return parts;
}

TensorId Scope::read(const Node& origin, const std::string& name, const Element& element) const {
  if (!element.dropped_axis) return element.tensor;
  return apply(origin, name, "Squeeze", {element.tensor}, {{"axes", {*element.dropped_axis}}});
}

}  // namespace shardwright::linking
