#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "cost/time/time_model.h"
#include "hardware/presets.h"

namespace shardwright {

Graph read_graph(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions = {});

// Each operator as a line, with its operands' numbers, names, shapes and producers.
std::vector<std::string> listing_of(const Graph& graph);

// Residual layers whose inner widths are drawn from `width_count` different ones.
Graph residual_chain(std::size_t layers, std::uint64_t width_count);

// A deployment on H100s at a flat efficiency, which closed forms can follow, and without a memory
// limit.
Deployment deployment_on(std::string_view mesh, Phase phase = Phase::training);

Problem whole_problem(const TimeModel& model);

// The cheapest plan that uses only candidates for which `allows(node, candidate)` is true.
std::vector<Strategy> best_among(const TimeModel& model,
                                 const std::function<bool(NodeId, const Candidate&)>& allows);

}  // namespace shardwright
