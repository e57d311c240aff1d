#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mindspore/options/option_values.h"

// Errors, warnings and listings that concern a set of options as a whole.
namespace shardwright {

// Throws an InputError if the chosen fusion algorithm cannot run with these values.
void expect_valid_fusion(const OptionValues& values);

// Warnings about options that were given, but have no effect. `model` is absent for a contest
// problem, which has no cost model.
std::vector<std::string> idle_option_warnings(const MindSporeOptions& options,
                                              std::optional<CostModel> model);

// Every option with its value, range and meaning, in the form of an options file.
std::string option_listing(const MindSporeOptions& options, CostModel model);

}  // namespace shardwright
