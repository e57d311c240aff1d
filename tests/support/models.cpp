#include "support/models.h"

#include <fmt/format.h>

#include "cost/time/model_source.h"
#include "io/input.h"
#include "search/random.h"
#include "search/search.h"

namespace shardwright {

Graph read_graph(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions) {
  return std::get<Graph>(read_input(path, dimensions));
}

std::vector<std::string> listing_of(const Graph& graph) {
  std::vector<std::string> lines;
  for (const Operator& op : graph.operators()) {
    std::string& line = lines.emplace_back(
        fmt::format("{} {} {} {}", graph.name_of(op), op.type_name, op.rule, op.attributes));
    for (const TensorIds& ids : {op.inputs, op.outputs}) {
      for (const TensorId id : ids) {
        line += fmt::format(" {}:{}:{}:{}", id, graph.name_of(id),
                            to_string(graph.tensor(id).shape), graph.producer_of(id));
      }
    }
  }
  return lines;
}

Graph residual_chain(std::size_t layers, std::uint64_t width_count) {
  constexpr std::int64_t kWidth = 2048;
  Random random(layers);
  Graph graph;
  TensorId x = graph.add_tensor({"x", {512, kWidth}, kBfloat16, TensorKind::input});
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const auto apply = [&](std::string_view part, std::string_view type,
                           std::vector<TensorId> inputs) {
      const std::string name = fmt::format("layers.{}.{}", layer, part);
      return graph.add_operator(name, type, std::move(inputs), {name}).outputs[0];
    };
    const auto weight = [&](std::string_view part, Shape shape) {
      return graph.add_tensor({fmt::format("layers.{}.{}.weight", layer, part), std::move(shape),
                               kBfloat16, TensorKind::parameter});
    };
    const std::int64_t inner = 64 + 97 * static_cast<std::int64_t>(random.below(width_count));
    const TensorId up = apply("up", "MatMul", {x, weight("up", {kWidth, inner})});
    x = apply("sum", "Add", {x, apply("down", "MatMul", {up, weight("down", {inner, kWidth})})});
  }
  graph.add_output(x);
  return graph;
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
