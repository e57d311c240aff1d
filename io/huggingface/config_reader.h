#pragma once

#include "io/json/json.h"
#include "io/size_check.h"
#include "model/import/declarations.h"
#include "model/transformer/transformer.h"

namespace shardwright {

// Reads a Hugging Face config.json of one of the families in config_families.h, or the text model
// inside one that also has towers for images or sound.
TransformerConfig read_transformer_config(const JsonField& document);

// That model's graph, with its quantised weights marked, and warnings of what it leaves out.
Graph graph_of_config(const JsonField& document, DimensionBindings& dimensions,
                      const SizeCheck& expect_room);

}  // namespace shardwright
