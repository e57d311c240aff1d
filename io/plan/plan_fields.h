#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "plan/plan.h"

// What a plan file says of a model, field by field: once to write it, and again to check it.
namespace shardwright {

class FieldSink {
 public:
  virtual ~FieldSink() = default;
  // Values are JSON text.
  virtual void field(std::string_view key, const std::string& value) = 0;
  virtual void list(std::string_view key, std::size_t size,
                    const std::function<std::string(std::size_t)>& element) = 0;
};

// What other searches found, which no check repeats.
void emit_alternatives(const ModelPlan& plan, FieldSink& sink);
// The choices, and all that follows from them.
void emit_choices(const ModelPlan& plan, FieldSink& sink);

}  // namespace shardwright
