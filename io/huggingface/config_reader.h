#pragma once

#include "io/json/json.h"
#include "model/transformer/transformer.h"

namespace shardwright {

// Reads a Hugging Face config.json of one of the families in config_families.cpp.
TransformerConfig read_transformer_config(const JsonField& document);

}  // namespace shardwright
