#pragma once

#include <optional>
#include <string>

#include "cost/strategies/given_recipe.h"
#include "io/table/cells.h"
#include "plan/launch.h"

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
GivenRecipe read_recipe(const Cells& cells, std::optional<std::int64_t> devices,
                        const GivenRecipe& usual);

// Reads text such as "tp=8,pp=4,dp=16". The devices are in the launcher's order, or in Megatron's.
GivenRecipe read_recipe_text(const std::string& text, std::optional<std::int64_t> devices,
                             std::optional<Launcher> launcher);

}  // namespace shardwright
