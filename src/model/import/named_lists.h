#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/name_list.h"
#include "model/graph/graph.h"

// The nodes and tensors of a file, packed like those of a Graph: what repeats is stored once.
namespace shardwright {

struct NamedGraph;

struct NamedNode {
  std::string name;
  std::string type_name;
  std::vector<std::string> inputs;  // An empty name is an optional input that is left out.
  std::vector<std::string> outputs;
  Attributes attributes;
  // Attributes that a person wrote. One that the rule never reads is reported as an error.
  std::vector<std::string> deliberate_attributes = {};
  OperatorNotes notes = {};
  // The subgraphs of a control-flow operator: an If's two branches, "then" first, or a loop's
  // body. Their names are unique in the whole model, and begin with the node's name and a slash.
  std::vector<std::shared_ptr<NamedGraph>> bodies = {};
  std::vector<std::string> captures = {};  // What they read of the graphs around them.

  // What is sent to another rank. A node with bodies never is.
  static auto fields(auto& self) {
    return std::tie(self.name, self.type_name, self.inputs, self.outputs, self.attributes,
                    self.deliberate_attributes, self.notes.scope, self.notes.strategy);
  }
};

// A list of nodes or tensors in a form that can be sent to another rank.
template <class Form>
struct ListPacket {
  std::vector<Form> distinct_forms;
  std::vector<std::uint32_t> forms;  // By entry.
  NameList::Packet names;

  static auto fields(auto& self) { return std::tie(self.distinct_forms, self.forms, self.names); }
};

class NamedNodeList : public IndexedList<NamedNodeList, NamedNode> {
 public:
  std::size_t size() const { return forms_.size(); }
  NamedNode operator[](std::size_t index) const;
  // The node with its name, scope, inputs and outputs left empty. It is far quicker to get.
  const NamedNode& form_of(std::size_t index) const { return distinct_forms_[forms_[index]]; }
  const DistinctValues<NamedNode>& distinct_forms() const { return distinct_forms_; }
  bool has_type(std::string_view type_name) const;
  ListPacket<NamedNode> packet() const;

  void push_back(NamedNode node);
  void append(const ListPacket<NamedNode>& packet);

 private:
  DistinctValues<NamedNode> distinct_forms_;
  NameList names_;  // For each node: its name, its scope, its inputs and its outputs.
  // These two are by node.
  PackedList forms_;
  PackedList first_names_;
};

class NamedTensorList : public IndexedList<NamedTensorList, NamedTensor> {
 public:
  std::size_t size() const { return tensors_.size(); }
  NamedTensor operator[](std::size_t index) const { return {names_[index], tensor(index)}; }
  // It lives as long as the list.
  const Tensor& tensor(std::size_t index) const { return distinct_tensors_[tensors_[index]]; }
  const DistinctValues<Tensor>& distinct_tensors() const { return distinct_tensors_; }
  ListPacket<Tensor> packet() const;

  void push_back(const NamedTensor& tensor);
  void append(const ListPacket<Tensor>& packet);
  // Calls `change(tensor)` for each, which may change all but its name.
  void change_each(const auto& change) {
    PackedList changed;
    for (NamedTensor tensor : *this) {
      change(tensor);
      changed.push_back(intern(tensor));
    }
    tensors_ = std::move(changed);
  }

 private:
  std::uint32_t intern(const Tensor& tensor) {
    return distinct_tensors_.intern(signature_of(tensor), tensor);
  }

  DistinctValues<Tensor> distinct_tensors_;
  NameList names_;
  PackedList tensors_;
};

}  // namespace shardwright
