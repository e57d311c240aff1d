#pragma once

#include <optional>
#include <string>

#include "io/table/cells.h"
#include "planner/prediction/given_recipe.h"

// A recipe's keys, which are the same in --recipe and in a table of runs.
namespace shardwright {

// A valid value for which there is no prediction, such as a schedule that Shardwright lacks.
class UnsupportedValue : public InputError {
 public:
  using InputError::InputError;
};

// A key that is left out keeps its value in `usual`, but `dp` follows from `devices` if that is
// given. Throws an InputError for a bad cell. If the cells are good but cannot be priced or
// contradict each other, that error is an UnsupportedValue.
GivenRecipe read_recipe(const Cells& cells, std::optional<std::int64_t> devices, GivenRecipe usual);

// Reads the value of --recipe, such as "tp=8,pp=4,dp=16".
GivenRecipe parse_recipe(const std::string& text, std::optional<std::int64_t> devices);

}  // namespace shardwright
