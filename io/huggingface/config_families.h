#pragma once

#include <span>

#include "io/huggingface/config_fields.h"
#include "model/transformer/transformer.h"

namespace shardwright {

struct ConfigFamily {
  std::string_view model_type;
  TransformerConfig (*read)(const ConfigFields&);
  // A JSON object: the defaults of transformers 5 that affect the graph.
  std::string_view defaults;
};

std::span<const ConfigFamily> config_families();

}  // namespace shardwright
