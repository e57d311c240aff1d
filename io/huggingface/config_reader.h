#pragma once

#include "io/json/json.h"
#include "model/transformer/transformer.h"

namespace shardwright {

// Reads a Hugging Face config.json of one of the families in config_families.h, or the text model
// inside one that also has towers for images or sound.
TransformerConfig read_transformer_config(const JsonField& document);

// What a plan for that model leaves out.
std::vector<std::string> warnings_of_config(const JsonField& document);

}  // namespace shardwright
