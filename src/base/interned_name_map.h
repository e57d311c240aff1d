#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "base/interner.h"
#include "base/name_map.h"

namespace shardwright {

// A NameMap for values that repeat. It stores each distinct value once.
template <class Value>
class InternedNameMap {
 public:
  // A map in a form that can be sent to another rank.
  struct Packet {
    std::vector<Value> distinct_values;
    // These two are by entry.
    std::vector<std::string> names;
    std::vector<std::uint32_t> values;

    static auto fields(auto& self) {
      return std::tie(self.distinct_values, self.names, self.values);
    }
  };

  // Null if the name is absent.
  const Value* find(std::string_view name) const {
    const std::uint32_t* id = ids_.find(name);
    return id == nullptr ? nullptr : &values_[*id];
  }

  Packet packet() const {
    Packet packet;
    for (std::uint32_t id = 0; id < values_.size(); ++id) {
      packet.distinct_values.push_back(values_[id]);
    }
    ids_.for_each([&](std::string name, std::uint32_t id) {
      packet.names.push_back(std::move(name));
      packet.values.push_back(id);
    });
    return packet;
  }

  void set(std::string_view name, Value value) { ids_[name] = values_.intern(std::move(value)); }

  void set_all(const Packet& packet) {
    std::vector<std::uint32_t> own_ids;
    own_ids.reserve(packet.distinct_values.size());
    for (const Value& value : packet.distinct_values) own_ids.push_back(values_.intern(value));
    for (std::size_t i = 0; i < packet.names.size(); ++i) {
      ids_[packet.names[i]] = own_ids[packet.values[i]];
    }
  }

 private:
  Interner<Value> values_;
  NameMap<std::uint32_t> ids_;
};

}  // namespace shardwright
