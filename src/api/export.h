#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/warn.h"

namespace shardwright {

struct ExportRequest {
  // The launchers come first, in the order of their own enumeration.
  enum class Target : std::uint8_t {
    megatron,
    torchtitan,
    deepspeed,
    maxtext,
    dtensor,
    jax,
    onnx,
    mindspore
  };
  enum class Form : std::uint8_t { operators, checkpoint };

  std::filesystem::path plan;
  std::filesystem::path output;
  Target target = Target::mindspore;
  std::optional<std::filesystem::path> model;  // For ONNX: the model that the plan is for.
  // The rest is for MindSpore.
  std::optional<Form> form;                    // Operators if absent.
  std::optional<std::filesystem::path> names;  // Operators' strategies that MindSpore saved.
};

// Returns a line for the user that says what was written, and how to load it.
std::string export_plan(const ExportRequest& request, const Warn& warn);

}  // namespace shardwright
