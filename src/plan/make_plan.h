#pragma once

#include "plan/priced_model.h"
#include "problem/solution.h"

// Turns a search's solution into a plan. The cost and memory are worked out again, without the
// search's tables. If they disagree with the search, that is our fault: a std::logic_error.
namespace shardwright {

Plan make_plan(const Problem& problem, std::optional<Bytes> memory_option,
               const Solution& solution);

// Collective.
Plan make_plan(const PricedModel& model, std::map<std::string, std::int64_t> dimensions,
               const Solution& solution, const Communicator& ranks);

}  // namespace shardwright
