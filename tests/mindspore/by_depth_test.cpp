#include "mindspore/fusion/by_depth.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <map>
#include <random>

#include "mindspore/fusion/depths.h"
#include "support/mindspore_cases.h"

namespace shardwright {
namespace {

namespace json = boost::json;
using testing::ElementsAre;
using Ids = std::vector<std::uint32_t>;

DepthFusionSettings bands(std::int64_t times, double tail_percent) {
  return {.algorithm = 1, .times = times, .tail_percent = tail_percent};
}

// A unit of depth lasts as long as an element takes, and an all-reduce one unit more.
DepthFusionSettings budgets(double tail_time) {
  return {.algorithm = 2,
          .tail_time = tail_time,
          .inherent_time = 1,
          .bandwidth = 1,
          .computation_time_parameter = 1};
}

// Appends a node as the only output. If it is given elements, it reads a weight of that size.
std::uint32_t add_node(DepthGraph& graph, Ids inputs, double computation,
                       std::int64_t elements = 0) {
  graph.nodes.push_back({std::move(inputs), computation, {}});
  if (elements > 0) graph.nodes.back().weights.push_back({graph.parameter_count++, elements});
  graph.outputs = {static_cast<std::uint32_t>(graph.nodes.size() - 1)};
  return graph.outputs[0];
}

DepthGraph chain(int layers, double computation, std::int64_t elements) {
  DepthGraph graph;
  for (int layer = 0; layer < layers; ++layer)
    add_node(graph, graph.outputs, computation, elements);
  return graph;
}

DepthGraph residual_stream(int blocks) {
  DepthGraph graph;
  std::uint32_t stream = add_node(graph, {}, 1, 1);
  for (int block = 0; block < blocks; ++block) {
    const std::uint32_t branch = add_node(graph, {stream}, 1, 1);
    stream = add_node(graph, {stream, branch}, 1);
  }
  return graph;
}

std::map<std::uint32_t, double> depth_by_node(const DepthGraph& graph) {
  std::map<std::uint32_t, double> depths;
  for (const NodeDepth& entry : depths_of(graph))
    depths[entry.node] = entry.depth.excess_over(Depth());
  return depths;
}

struct NamedDepthGraph {
  DepthGraph graph;
  std::map<std::string, std::uint32_t> parameters;
};

NamedDepthGraph graph_of(const json::object& known) {
  NamedDepthGraph named;
  std::map<json::string, std::uint32_t> ids;
  for (const json::value& fields : known.at("nodes").as_array()) {
    Ids inputs;
    for (const json::value& input : fields.at("inputs").as_array())
      inputs.push_back(ids.at(input.as_string()));
    ids[fields.at("name").as_string()] =
        add_node(named.graph, inputs, fields.at("cost").to_number<double>());
    if (!fields.as_object().contains("parameters")) continue;
    for (const json::key_value_pair& weight : fields.at("parameters").as_object()) {
      const auto entry = named.parameters.emplace(weight.key(), named.parameters.size()).first;
      named.graph.nodes.back().weights.push_back({entry->second, weight.value().as_int64()});
    }
  }
  named.graph.outputs = {ids.at(known.at("output").as_string())};
  named.graph.parameter_count = named.parameters.size();
  return named;
}

DepthFusionSettings settings_of(const json::object& options) {
  const auto option = [&](const std::string& name, auto fallback) {
    const json::value* value = options.if_contains("costmodel_allreduce_fusion_" + name);
    return value != nullptr ? value->to_number<decltype(fallback)>() : fallback;
  };
  return {option("algorithm", 0),
          option("times", 0),
          option("tail_percent", 0.1),
          option("tail_time", 0.1),
          option("allreduce_inherent_time", 0.1),
          option("allreduce_bandwidth", 0.1),
          option("computation_time_parameter", 0.1)};
}

TEST(FuseByDepth, GivesMindSporesGroups) {
  for (const json::object& known : mindspore_cases("fusion")) {
    SCOPED_TRACE(known.at("id"));
    const NamedDepthGraph named = graph_of(known);
    EXPECT_EQ(depths_of(named.graph).at(0).depth,
              Depth(known.at("derived").at("max_depth").to_number<double>()));
    const DepthFusionSettings settings = settings_of(known.at("options").as_object());
    json::object found;
    if (settings.algorithm != 0) {
      const std::vector<std::int64_t> groups = fuse_by_depth(named.graph, settings);
      for (const auto& [name, parameter] : named.parameters) found[name] = groups[parameter];
    }
    EXPECT_EQ(found, known.at("expected").as_object());
  }
}

// Follows every path back, and keeps the first path to each node that reads a weight.
void find_nearest(const DepthGraph& graph, const Ids& inputs, double distance,
                  std::map<std::uint32_t, double>& nearest) {
  for (const std::uint32_t id : inputs) {
    const DepthGraph::Node& node = graph.nodes[id];
    if (node.weights.empty()) {
      find_nearest(graph, node.inputs, distance + node.computation, nearest);
    } else {
      nearest.emplace(id, distance + node.computation);
    }
  }
}

std::map<std::uint32_t, double> depths_by_definition(const DepthGraph& graph) {
  std::map<std::uint32_t, double> depths;
  find_nearest(graph, graph.outputs, 0, depths);
  for (std::uint32_t id = graph.nodes.size(); id-- > 0;) {
    if (!depths.contains(id)) continue;
    std::map<std::uint32_t, double> nearest;
    find_nearest(graph, graph.nodes[id].inputs, 0, nearest);
    for (const auto& [before, distance] : nearest) depths[before] += depths[id] + distance;
  }
  return depths;
}

TEST(Depths, AreSumsOverFirstPaths) {
  std::mt19937 random(1);
  for (int sample = 0; sample < 1000; ++sample) {
    DepthGraph graph;
    for (std::uint32_t id = 0; id < 16; ++id) {
      Ids inputs(id == 0 ? 0 : random() % 4);
      for (std::uint32_t& input : inputs) input = random() % id;
      const auto computation = static_cast<double>(random() % 100);
      add_node(graph, inputs, computation, random() % 2);
    }
    graph.outputs.push_back(random() % 16);
    ASSERT_EQ(depth_by_node(graph), depths_by_definition(graph)) << "sample " << sample;
  }
  EXPECT_EQ(depth_by_node(residual_stream(300)), depths_by_definition(residual_stream(300)));
}

TEST(FuseByDepth, ABandIncludesItsDeepEnd) {
  EXPECT_THAT(fuse_by_depth(chain(8, 1, 1), bands(4, 0.25)), ElementsAre(1, 1, 2, 2, 3, 3, 4, 4));
  EXPECT_THAT(fuse_by_depth(chain(4, 1, 1), bands(3, 0)), ElementsAre(2, 2, 3, 3));
}

TEST(FuseByDepth, TakesAnyNumberOfBands) {
  const std::vector<std::int64_t> groups =
      fuse_by_depth(chain(4, 1, 1), bands(std::numeric_limits<std::int64_t>::max(), 0.1));
  EXPECT_EQ(groups[0], 1);
  EXPECT_EQ(std::ranges::adjacent_find(groups, std::greater_equal<>()), groups.end());
}

TEST(FuseByDepth, ASharedWeightGoesWithItsDeepestReaderAndAnUnusedOneNowhere) {
  DepthGraph graph = chain(4, 1, 1);
  graph.nodes[3].weights.push_back({0, 1});
  add_node(graph, {3}, 1, 1);
  graph.outputs = {3};
  EXPECT_THAT(fuse_by_depth(graph, bands(2, 0.5)), ElementsAre(1, 1, 2, 2, 0));
  EXPECT_THAT(fuse_by_depth(graph, budgets(3)), ElementsAre(1, 1, 2, 2, 0));
  graph.outputs.clear();
  EXPECT_THAT(fuse_by_depth(graph, budgets(3)), ElementsAre(0, 0, 0, 0, 0));
}

TEST(FuseByDepth, GroupsNodesThatCostNothing) {
  EXPECT_THAT(fuse_by_depth(chain(3, 0, 1), bands(2, 0.5)), ElementsAre(2, 2, 2));
  EXPECT_THAT(fuse_by_depth(chain(3, 0, 1), budgets(2)), ElementsAre(1, 1, 1));
}

TEST(FuseByDepth, EndsWhenTheDeepestNodeAloneFillsABudget) {
  EXPECT_THAT(fuse_by_depth(chain(4, 5, 10), budgets(2)), ElementsAre(1, 2, 2, 2));
  // The second budget is 4 elements, so its group stays empty.
  EXPECT_THAT(fuse_by_depth(chain(4, 5, 10), budgets(16)), ElementsAre(1, 1, 3, 3));
}

TEST(FuseByDepth, KeepsTheOrderOfDepthsBeyondTheRangeOfADouble) {
  // Each block is twice as deep as the next, so all but the first few lie in the shallowest band.
  const DepthGraph graph = residual_stream(3000);
  std::vector<std::int64_t> expected{1, 3, 4};
  expected.resize(graph.parameter_count, 5);
  EXPECT_EQ(fuse_by_depth(graph, bands(5, 0.1)), expected);
  expected.assign(3, 1);
  expected.resize(graph.parameter_count, 2);
  EXPECT_EQ(fuse_by_depth(graph, budgets(4)), expected);
}

TEST(FuseByDepth, OrdersAResidualStreamOfAMillionNodes) {
  const std::vector<NodeDepth> depths = depths_of(residual_stream(500'000));
  ASSERT_EQ(depths.size(), 500'001);
  EXPECT_TRUE(std::ranges::is_sorted(depths, {}, &NodeDepth::node));
  EXPECT_EQ(std::ranges::adjacent_find(depths, {}, &NodeDepth::depth), depths.end());
}

TEST(FuseByDepth, ReachesEveryWeightBehindAWideJoinWithManyReaders) {
  constexpr std::uint32_t kWidth = 100'000;
  DepthGraph graph;
  Ids layer;
  for (std::uint32_t i = 0; i < kWidth; ++i) layer.push_back(add_node(graph, {}, 1, 1));
  const std::uint32_t join = add_node(graph, layer, 1);
  for (std::uint32_t& reader : layer) reader = add_node(graph, {join}, 1, 1);
  graph.outputs = layer;
  const std::vector<NodeDepth> depths = depths_of(graph);
  ASSERT_EQ(depths.size(), 2 * kWidth);
  EXPECT_TRUE(std::ranges::is_partitioned(
      depths, [&](const NodeDepth& entry) { return entry.node < join; }));
  EXPECT_GT(depths[kWidth - 1].depth, depths[kWidth].depth);
}

TEST(FuseByDepth, MakesManyGroupsOfALongChain) {
  // The tail takes two layers. From then on, each budget is one layer beside the deepest.
  const std::vector<std::int64_t> groups = fuse_by_depth(chain(200'000, 21, 10), budgets(21));
  EXPECT_EQ(groups.back(), 199'999);
  EXPECT_TRUE(std::ranges::is_sorted(groups));
}

}  // namespace
}  // namespace shardwright
