#include "base/checksum.h"
#include "base/pack.h"
#include "plan/time/breakdown.h"
#include "plan/time/describe_sharding.h"
#include "plan/time/recognise_sharding.h"
#include "search/random.h"
#include "support/files.h"
#include "support/models.h"

namespace shardwright {
namespace {

struct ReleasedProblem {
  std::string input;
  std::string mesh;
  std::vector<std::string> pins;
  bool is_portable = false;
  std::uint64_t checksum = 0;  // Computed with the libraries of release 0.1.0.

  TimeModel model_under(int version) const {
    Deployment deployment = deployment_on(mesh);
    deployment.memory_limit = Bytes{1} << 40;
    deployment.recompute = Recompute::by_layer;
    deployment.pins = pins;
    deployment.is_portable = is_portable;
    deployment.version = version;
    std::map<std::string, std::int64_t> dimensions;
    if (input.starts_with("released")) dimensions = {{"batch", 8}, {"sequence", 1024}};
    return {read_graph(kRepository / "tests/data" / input, dimensions), deployment};
  }
};

std::vector<ReleasedProblem> released_problems() {
  return {{"claims/mean-loss.graph.json", "data=8", {}, false, 0x6091bcc542c1adaa},
          {"claims/pinned-result.graph.json", "x=8", {"down=x,_"}, false, 0xcbd8c35021559f3b},
          {"claims/pinned-inner.graph.json",
           "a=2,b=8",
           {"embed=a+b,_,_", "m.1.b0_act=a,_,b"},
           false,
           0x0ccfec4305e0066c},
          {"released-0.1.0/inputs/llama.json",
           "a=2,b=2",
           {"*.1.self_attn=a,b,_,_", "*.0.mlp.up_proj.weight=b,_"},
           true,
           0x6ddfed8e6d61a51a},
          {"released-0.1.0/inputs/mixtral.json", "a=2,b=4", {}, false, 0x98985c0a6764c234}};
}

std::uint64_t checksum_of_tables(const Problem& problem) {
  Buffer bytes;
  const auto add_table = [&](TableId id) {
    for (const std::int64_t value : problem.tables[id]) pack(value, bytes);
  };
  for (const TableId id : problem.node_costs) add_table(id);
  for (const Edge& edge : problem.edges) {
    pack(std::array{edge.first, edge.second}, bytes);
    add_table(edge.costs);
  }
  for (const auto* terms : {&problem.node_memory, &problem.edge_memory}) {
    for (const MemoryTerm& term : *terms) {
      pack(std::array{term.owner, term.begin, term.end}, bytes);
      add_table(term.bytes);
    }
  }
  return checksum_of(bytes);
}

TEST(CostModelVersions, TheFirstReleasesProblemsAreReproducedExactly) {
  for (const ReleasedProblem& released : released_problems()) {
    EXPECT_EQ(checksum_of_tables(whole_problem(released.model_under(kAsFirstReleased))),
              released.checksum)
        << released.input;
  }
}

TEST(CostModelVersions, AnyPlanOfTheFirstReleaseHasTheSameFiguresUnderVersionOne) {
  Random random(1);
  for (const ReleasedProblem& released : released_problems()) {
    const TimeModel first = released.model_under(kAsFirstReleased);
    const TimeModel today = released.model_under(1);
    for (int plan = 0; plan < 4; ++plan) {
      // The first half of a list does not recompute, and the second half does.
      std::vector<Strategy> chosen;
      for (NodeId node = 0; node < first.step().nodes.size(); ++node) {
        const std::size_t count = first.candidates_of(node).size();
        const std::size_t half = first.step().kind_of(node).can_recompute ? count / 2 : count;
        chosen.push_back(random.below(half) + (plan % 2 == 0 ? 0 : count - half));
      }
      const Breakdown before = break_down(first, chosen);
      const Breakdown after =
          break_down(today, recognise_sharding(today, describe_sharding(first, chosen), {}));
      EXPECT_LT(before.seconds(), 1) << released.input;
      EXPECT_EQ(after.seconds(), before.seconds()) << released.input;
      EXPECT_EQ(after.memory, before.memory) << released.input;
    }
  }
}

}  // namespace
}  // namespace shardwright
