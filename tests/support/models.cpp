#include "support/models.h"

#include "cost/time/model_source.h"
#include "io/input.h"
#include "search/search.h"

namespace shardwright {

Graph read_graph(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions) {
  return std::get<Graph>(read_input(path, dimensions));
}

Deployment deployment_on(std::string_view mesh, Phase phase) {
  return {Mesh::parse(mesh), cluster_named("h100", 1), phase, kLargestMemory};
}

Problem whole_problem(const TimeModel& model) { return build_whole(ModelSource(model)); }

std::vector<Strategy> best_among(const TimeModel& model,
                                 const std::function<bool(NodeId, const Candidate&)>& allows) {
  Problem problem = whole_problem(model);
  for (NodeId node = 0; node < problem.node_count(); ++node) {
    std::vector<Cost> costs;
    for (const Candidate& candidate : model.candidates_of(node)) {
      costs.push_back(allows(node, candidate) ? problem.costs_of(node)[costs.size()] : kForbidden);
    }
    problem.node_costs[node] = problem.tables.intern(costs);
  }
  SearchSettings settings;
  settings.rounds = 20;
  const Solution solution = search(StoredProblem(problem), settings, Communicator()).solution;
  if (!has_plan(solution.status)) throw std::runtime_error("no plan: " + solution.reason);
  return solution.strategies;
}

}  // namespace shardwright
