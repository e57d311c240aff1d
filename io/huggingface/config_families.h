#pragma once

#include <span>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

namespace shardwright {

struct ConfigFamily {
  std::string_view model_type;
  TransformerConfig (*read)(const ConfigFields&);
  // A JSON object: the defaults of transformers 5 that affect the graph. The width and the number
  // of layers have none: a file without them is a mistake.
  std::string_view defaults;
};

std::span<const ConfigFamily> deepseek_families();
std::span<const ConfigFamily> gemma_families();
std::span<const ConfigFamily> gpt_families();
std::span<const ConfigFamily> llama_families();
std::span<const ConfigFamily> mamba_families();
std::span<const ConfigFamily> qwen_families();

}  // namespace shardwright
