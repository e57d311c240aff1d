// Prints a model's problem in the contest's format, for other solvers. That format has no memory on
// edges, so it is the problem without a limit and without recomputation. Costs are nanoseconds,
// which suit a floating-point solver's tolerances better than picoseconds.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/request/instance.h"
#include "cli/arguments.h"
#include "planner/formulation.h"

namespace shardwright {
namespace {

std::string costs_text(Table costs) {
  constexpr Cost kForbiddenInContest = 1'000'000'000'000'000'000;
  constexpr Cost kPerNanosecond = 1000;
  std::vector<Cost> rounded;
  for (const Cost cost : costs) {
    rounded.push_back(cost == kForbidden ? kForbiddenInContest
                                         : (cost + kPerNanosecond / 2) / kPerNanosecond);
  }
  return fmt::format("[{}]", fmt::join(rounded, ","));
}

void print(const Problem& problem) {
  std::vector<std::string> node_costs;
  std::vector<std::string> usages;
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    node_costs.push_back(costs_text(problem.costs_of(node)));
    usages.push_back(costs_text(std::vector<Cost>(problem.strategy_count(node))));
  }
  std::vector<std::string> ends;
  std::vector<std::string> edge_costs;
  for (const Edge& edge : problem.edges) {
    ends.push_back(fmt::format("[{},{}]", edge.first, edge.second));
    edge_costs.push_back(costs_text(problem.tables[edge.costs]));
  }
  const std::vector<std::string> intervals(problem.node_count(), "[0,0]");
  fmt::print(R"({{"problem": {{"nodes": {{"intervals": [{}], "costs": [{}], "usages": [{}]}}, )",
             fmt::join(intervals, ","), fmt::join(node_costs, ","), fmt::join(usages, ","));
  fmt::print(R"("edges": {{"nodes": [{}], "costs": [{}]}}}}}})", fmt::join(ends, ","),
             fmt::join(edge_costs, ","));
}

}  // namespace
}  // namespace shardwright

// The arguments are those of `shardwright solve`.
int main(int argc, char** argv) try {
  using namespace shardwright;
  const auto request = std::get<SolveRequest>(parse_command_line({argv + 1, argv + argc}).command);
  const Instance instance(request.input, request.problem);
  const std::unique_ptr<PricedModel> model = instance.model()->price(instance.model()->deployment);
  if (model->timed() == nullptr) throw InputError("this needs the time cost model");
  print(build_whole(Formulation(*model->timed(), without_memory_limit(*model->timed())).source()));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
