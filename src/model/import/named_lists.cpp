#include "model/import/named_lists.h"

#include <algorithm>
#include <utility>

namespace shardwright {
namespace {

constexpr std::size_t kNamesBeforeInputs = 2;

Signature signature_of_form(const NamedNode& node) {
  Signature signature;
  signature.add(node.type_name, node.inputs.size(), node.outputs.size(), node.deliberate_attributes,
                node.notes.strategy, node.captures);
  node.attributes.add_to(signature);
  for (const std::shared_ptr<NamedGraph>& body : node.bodies) signature.add(body.get());
  return signature;
}

}  // namespace

NamedNode NamedNodeList::operator[](std::size_t index) const {
  NamedNode node = form_of(index);
  std::size_t next = first_names_[index];
  node.name = names_[next++];
  node.notes.scope = names_[next++];
  for (std::string& input : node.inputs) input = names_[next++];
  for (std::string& output : node.outputs) output = names_[next++];
  return node;
}

std::vector<std::string> NamedNodeList::outputs_of(std::size_t index) const {
  std::vector<std::string> outputs = form_of(index).outputs;
  std::size_t next = first_names_[index] + kNamesBeforeInputs + form_of(index).inputs.size();
  for (std::string& output : outputs) output = names_[next++];
  return outputs;
}

bool NamedNodeList::has_type(std::string_view type_name) const {
  return std::ranges::count(distinct_forms_, type_name, &NamedNode::type_name) > 0;
}

std::vector<NamedGraph*> NamedNodeList::bodies() const {
  std::vector<NamedGraph*> all;
  for (const NamedNode& form : distinct_forms_) {
    for (const std::shared_ptr<NamedGraph>& body : form.bodies) all.push_back(body.get());
  }
  return all;
}

void NamedNodeList::push_back(NamedNode node) {
  first_names_.push_back(names_.size());
  names_.push_back(std::exchange(node.name, {}));
  names_.push_back(std::exchange(node.notes.scope, {}));
  for (std::string& input : node.inputs) names_.push_back(std::exchange(input, {}));
  for (std::string& output : node.outputs) names_.push_back(std::exchange(output, {}));
  forms_.push_back(form_numbers_.get(signature_of_form(node), [&] {
    distinct_forms_.push_back(std::move(node));
    return static_cast<std::uint32_t>(distinct_forms_.size() - 1);
  }));
}

void NamedTensorList::push_back(const NamedTensor& tensor) {
  names_.push_back(tensor.name);
  tensors_.push_back(intern(tensor));
}

std::uint32_t NamedTensorList::intern(const Tensor& tensor) {
  return tensor_numbers_.get(signature_of(tensor), [&] {
    distinct_tensors_.push_back(tensor);
    return static_cast<std::uint32_t>(distinct_tensors_.size() - 1);
  });
}

}  // namespace shardwright
