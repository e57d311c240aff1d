#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "base/name_list.h"

namespace shardwright {

// A map from names, for millions of them. It keeps them in a NameList, so an entry takes about ten
// bytes beside its value. Values never move.
template <class Value>
class NameMap {
 public:
  // Null if the name is absent.
  const Value* find(std::string_view name) const {
    if (values_.empty()) return nullptr;
    const std::optional<NameList::Code> code = names_->find_code(name);
    const auto index = code ? indices_.find(*code) : indices_.end();
    return index == indices_.end() ? nullptr : &values_[*index];
  }
  // Calls `visit(name, value)` for each entry, in the order in which they were added.
  void for_each(const auto& visit) const {
    for (std::size_t i = 0; i < values_.size(); ++i) visit((*names_)[i], values_[i]);
  }

  // Returns the name's value, and whether the name is new.
  std::pair<Value&, bool> try_emplace(std::string_view name, Value value = {}) {
    const NameList::Code code = names_->encode(name);
    if (const auto known = indices_.find(code); known != indices_.end()) {
      return {values_[*known], false};
    }
    names_->push_back(code);
    indices_.insert(static_cast<std::uint32_t>(values_.size()));
    return {values_.emplace_back(std::move(value)), true};
  }
  Value& operator[](std::string_view name) { return try_emplace(name).first; }

 private:
  // Hashes and compares names, each given by its code or by its index in the list.
  struct ByCode {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)

    static NameList::Code code_of(NameList::Code code) { return code; }
    NameList::Code code_of(std::uint32_t index) const { return names->code_at(index); }
    std::size_t operator()(auto name) const {
      return std::size_t{code_of(name).stem} << 32 | code_of(name).number;
    }
    bool operator()(auto one, auto other) const { return code_of(one) == code_of(other); }

    const NameList* names = nullptr;
  };

  std::unique_ptr<NameList> names_ = std::make_unique<NameList>();
  boost::unordered_flat_set<std::uint32_t, ByCode, ByCode> indices_{0, ByCode{names_.get()},
                                                                    ByCode{names_.get()}};
  std::deque<Value> values_;
};

}  // namespace shardwright
