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

template <class Form>
ListPacket<Form> packet_of(const DistinctValues<Form>& distinct_forms, const PackedList& forms,
                           const NameList& names) {
  return {
      {distinct_forms.begin(), distinct_forms.end()}, {forms.begin(), forms.end()}, names.packet()};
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

bool NamedNodeList::has_type(std::string_view type_name) const {
  return std::ranges::count(distinct_forms_, type_name, &NamedNode::type_name) > 0;
}

ListPacket<NamedNode> NamedNodeList::packet() const {
  return packet_of(distinct_forms_, forms_, names_);
}

void NamedNodeList::push_back(NamedNode node) {
  first_names_.push_back(names_.size());
  names_.push_back(std::exchange(node.name, {}));
  names_.push_back(std::exchange(node.notes.scope, {}));
  for (std::string& input : node.inputs) names_.push_back(std::exchange(input, {}));
  for (std::string& output : node.outputs) names_.push_back(std::exchange(output, {}));
  const Signature signature = signature_of_form(node);
  forms_.push_back(distinct_forms_.intern(signature, std::move(node)));
}

void NamedNodeList::append(const ListPacket<NamedNode>& packet) {
  std::vector<std::uint32_t> own_numbers;
  own_numbers.reserve(packet.distinct_forms.size());
  for (const NamedNode& form : packet.distinct_forms) {
    own_numbers.push_back(distinct_forms_.intern(signature_of_form(form), form));
  }
  std::size_t first_name = names_.size();
  for (const std::uint32_t number : packet.forms) {
    forms_.push_back(own_numbers[number]);
    first_names_.push_back(first_name);
    const NamedNode& form = packet.distinct_forms[number];
    first_name += kNamesBeforeInputs + form.inputs.size() + form.outputs.size();
  }
  names_.append(packet.names);
}

ListPacket<Tensor> NamedTensorList::packet() const {
  return packet_of(distinct_tensors_, tensors_, names_);
}

void NamedTensorList::push_back(const NamedTensor& tensor) {
  names_.push_back(tensor.name);
  tensors_.push_back(intern(tensor));
}

void NamedTensorList::append(const ListPacket<Tensor>& packet) {
  std::vector<std::uint32_t> own_numbers;
  for (Tensor tensor : packet.distinct_forms) {
    tensor.type = element_type_of_onnx_code(tensor.type.onnx_code);  // Only the code is sent.
    own_numbers.push_back(intern(tensor));
  }
  for (const std::uint32_t number : packet.forms) tensors_.push_back(own_numbers[number]);
  names_.append(packet.names);
}

}  // namespace shardwright
