#pragma once

#include <span>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

namespace shardwright {

struct ConfigFamily {
  std::string_view model_type;
  TransformerConfig (*read)(const ConfigFields&);
  std::string_view defaults;  // As JSON: those of transformers 5 that bear on the graph.
};

std::span<const ConfigFamily> config_families();

}  // namespace shardwright
