#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mindspore/options/option_values.h"

// What there is to say of a set of options as a whole.
namespace shardwright {

// Throws an InputError if the chosen algorithm of fusion cannot run on them.
void expect_valid_fusion(const OptionValues& values);

// Of the options that were given, but have no effect. A contest problem has no cost model.
std::vector<std::string> idle_option_warnings(const MindSporeOptions& options,
                                              std::optional<CostModel> model);

// Every option with its value, range and meaning, in the form of an options file.
std::string option_listing(const MindSporeOptions& options, CostModel model);

}  // namespace shardwright
