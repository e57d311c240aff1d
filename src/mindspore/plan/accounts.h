#pragma once

#include <span>

#include "mindspore/model/model.h"
#include "plan/plan.h"

namespace shardwright::mindspore {

// The records of a plan's operators and edges, and their sum.
struct Accounts {
  Records records;
  Traffic traffic;
  std::vector<double> computations;  // Of each operator, without the bonus.
  Bytes memory = 0;                  // The whole's, without a double's rounding.
};

// Throws an InputError for a forbidden pair of strategies.
Accounts draw_up_accounts(const Model& model, std::span<const Strategy> strategies);

}  // namespace shardwright::mindspore
