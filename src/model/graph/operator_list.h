#pragma once

#include <string>
#include <string_view>

#include "base/interner.h"
#include "base/packed_list.h"
#include "model/graph/tensor.h"
#include "model/ops/operator_types.h"

namespace shardwright {

using RuleId = std::uint32_t;
using TensorIds = PackedList::Slice;

// It refers to its graph, which also knows its name.
struct Operator {
  OperatorId id = 0;
  std::string_view type_name;
  TensorIds inputs;
  TensorIds outputs;
  const OperatorType* type = nullptr;
  RuleId rule = 0;  // The rule has one operand for each input and output.
  std::uint32_t attributes = 0;

  // The type's name, or empty if no rule applied. Such an operator's operands need not be what its
  // type's name promises, so code that matches on types must use this.
  std::string_view known_type() const {
    return type == &unknown_operator_type() ? std::string_view() : type_name;
  }
};

// A graph's operators, each stored as a few numbers.
class OperatorList : public IndexedList<OperatorList, Operator> {
 public:
  // What an operator computes, whatever its operands.
  struct Form {
    std::string type_name;
    const OperatorType* type = nullptr;
    RuleId rule = 0;
    std::uint32_t attributes = 0;

    auto operator<=>(const Form&) const = default;
  };

  std::size_t size() const { return forms_.size(); }
  // Inlining drops the work for the fields that a caller does not read.
  [[gnu::always_inline]] Operator operator[](std::size_t id) const {
    const Form& form = distinct_forms_[forms_[id]];
    return {static_cast<OperatorId>(id),
            form.type_name,
            inputs_[id],
            outputs_[id],
            form.type,
            form.rule,
            form.attributes};
  }

  std::uint32_t form_of(OperatorId id) const { return forms_[id]; }

  std::uint32_t intern(Form form) { return distinct_forms_.intern(std::move(form)); }
  void push_back(std::uint32_t form, const auto& inputs, const auto& outputs) {
    forms_.push_back(form);
    inputs_.push_back(inputs);
    outputs_.push_back(outputs);
  }

 private:
  Interner<Form> distinct_forms_;
  PackedList forms_;
  PackedGroups inputs_;
  PackedGroups outputs_;
};

}  // namespace shardwright
