#pragma once

#include <string>

#include "mindspore/layout/grid_layout.h"
#include "mindspore/options/option_values.h"
#include "model/graph/tensor.h"

namespace shardwright::mindspore {

// MindSpore's steps from one layout to another, and their price, as tables for a person to read.
std::string redistribution_text(const GridLayout& from, const GridLayout& to, ElementType type,
                                const OptionValues& options);

}  // namespace shardwright::mindspore
