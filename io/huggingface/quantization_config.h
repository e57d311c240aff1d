#pragma once

#include "io/json/json.h"
#include "model/transformer/quantisation.h"

namespace shardwright {

// Reads the object "quantization_config". If it is not understood, this or the function that it
// returns throws an InputError that gives the cause, and no remedy.
WeightFormats read_quantization_config(const JsonField& object);

}  // namespace shardwright
