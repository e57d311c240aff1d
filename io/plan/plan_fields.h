#pragma once

#include <array>
#include <boost/json/value.hpp>
#include <functional>
#include <string_view>
#include <utility>

#include "plan/plan.h"

// What a plan file says of a model, field by field: once to write it, and again to check it.
namespace shardwright {

inline constexpr std::array<std::pair<std::string_view, AxisSet AxisUses::*>, 5> kAxisUseFields{{
    {"data", &AxisUses::data},
    {"tensor", &AxisUses::tensor},
    {"context", &AxisUses::context},
    {"expert", &AxisUses::expert},
    {"ulysses", &AxisUses::ulysses},
}};

class FieldSink {
 public:
  // Makes one chunk of a list. Building it in the given storage saves a heap allocation for each
  // part. Several threads may call it at once.
  using ChunkMaker =
      std::function<boost::json::array(std::size_t chunk, const boost::json::storage_ptr&)>;

  virtual ~FieldSink() = default;
  virtual void field(std::string_view key, const boost::json::value& value) = 0;
  // A list can have millions of entries, so they are made a chunk at a time.
  virtual void list(std::string_view key, std::size_t size, const ChunkMaker& make_chunk) = 0;
};

boost::json::object breakdown_object(const Breakdown& breakdown);
boost::json::object memory_object(const MemoryByKind& memory);
boost::json::object collectives_object(const std::array<double, kCollectiveCount>& amounts);

// Emits what other searches found.
void emit_alternatives(const ModelPlan& plan, FieldSink& sink);
// Emits the choices, and all that follows from them.
void emit_choices(const ModelPlan& plan, FieldSink& sink);

}  // namespace shardwright
