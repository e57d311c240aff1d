#pragma once

#include "io/json.h"
#include "model/transformer.h"

namespace shardwright {

// A Hugging Face config.json of the Llama family.
TransformerConfig read_transformer_config(const JsonField& document);

}  // namespace shardwright
