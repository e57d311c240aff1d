// Relations that must hold between the answers to related problems, on seeded random models.
#include <algorithm>
#include <array>
#include <set>

#include "cli/planning.h"
#include "planner/random_models.h"

namespace shardwright {
namespace {

// With nothing hidden the step time is a plain sum, so a few rounds prove the optimum. Near a tie
// between compute and traffic they may not, and only the bounds are compared.
const std::string kNothingHidden = R"( --cluster {"base":"h100","exposed_share":1} )";

struct Answer {
  json::object plan;

  bool is(std::string_view status) const { return plan.at("status").as_string() == status; }
  bool has_plan() const { return plan.contains("cost"); }
  double cost() const { return figure(plan, "/cost"); }
};

// Every layout of the plan that a pin can state, as "NAME=LAYOUT". A pin on a weight or on a held
// tensor is about how it is held. A pin on any other result is met at either end of its edge.
std::vector<std::string> pins_shown_by(const json::object& plan) {
  std::vector<std::string> pins;
  std::set<std::string> taken;
  const auto add = [&](const json::value& entry, std::string_view key) {
    const json::object& fields = entry.as_object();
    const bool is_partial = fields.contains("partial") && !fields.at("partial").as_array().empty();
    if (is_partial || fields.contains("view")) return;
    pins.push_back(fmt::format("{}={}", entry.at(key).as_string().c_str(), layout_of(entry)));
  };
  for (const char* list : {"parameters", "tensors"}) {
    for (const json::value& entry : plan.at(list).as_array()) {
      add(entry, "name");
      taken.emplace(entry.at("name").as_string());
    }
  }
  for (const json::value& op : plan.at("operators").as_array()) {
    // A transpose is another name for its input.
    const bool is_alias = op.at("type") == "Transpose";
    if (is_alias && taken.contains(op.at_pointer("/inputs/0/tensor").as_string().c_str())) {
      taken.emplace(op.at_pointer("/outputs/0/tensor").as_string());
    }
    for (const char* list : {"inputs", "outputs"}) {
      for (const json::value& entry : op.at(list).as_array()) {
        if (!taken.contains(entry.at("tensor").as_string().c_str())) add(entry, "tensor");
      }
    }
  }
  return pins;
}

// Another order in which the operators can run, with the weights declared in reverse.
std::string reordered(const std::string& graph_text, Random& random) {
  json::object graph = json::parse(graph_text).as_object();
  json::array& tensors = graph.at("tensors").as_array();
  std::reverse(tensors.begin() + 1, tensors.end());
  json::array& operators = graph.at("operators").as_array();
  for (std::size_t swaps = 0; swaps < 10 * operators.size(); ++swaps) {
    const std::size_t i = random.below(operators.size() - 1);
    const json::array& reads = operators[i + 1].at("inputs").as_array();
    if (std::count(reads.begin(), reads.end(), operators[i].at("name")) == 0) {
      operators[i].swap(operators[i + 1]);
    }
  }
  return json::serialize(graph);
}

class Metamorphic : public FileTest, public testing::WithParamInterface<int> {
 protected:
  static constexpr double kRounding = 1e-6;

  Metamorphic() {
    constexpr std::array kMeshes{"x=8", "a=2,b=4", "x=6", "a=2,b=8"};
    common_ = fmt::format("--mesh {}", kMeshes[GetParam() % kMeshes.size()]);
    if (random.chance(0.25)) common_ += " --phase inference";
    if (random.chance(0.25)) common_ += " --micro-batches 2";
  }

  // Any plan must also pass the check.
  Answer solve(const std::string& options, const std::string& graph_text) const {
    auto request = std::get<SolveRequest>(command_from(
        fmt::format("solve graph.json --gap 0 --rounds 60 --threads 1 {} {}", common_, options)));
    request.input = write("graph.json", graph_text);
    request.plan_path = path("plan.json");
    if (has_plan(Session().solve(request).status))
      Session().check(request.input, *request.plan_path);
    return {json::parse(bytes_of(path("plan.json"))).as_object()};
  }
  Answer solve(const std::string& options) const { return solve(options, model.net().text()); }

  // An option for a limit that is this share of the peak of the fastest plan.
  std::string memory_at(double share) {
    if (!fastest_) fastest_ = solve("");
    return fmt::format(" --memory {:.0f} ", share * figure(fastest_->plan, "/peak_memory"));
  }
  std::string random_memory() { return memory_at(0.75 + 0.3 * random.uniform()); }

  // Every plan of `narrow` is a plan of `wide`, at no higher cost.
  static void expect_no_worse(const Answer& wide, const Answer& narrow) {
    if (!narrow.has_plan()) return;
    ASSERT_FALSE(wide.is("infeasible"));
    EXPECT_LE(figure(wide.plan, "/lower_bound"), narrow.cost() * (1 + kRounding));
    if (wide.is("optimal")) {
      EXPECT_LE(wide.cost(), narrow.cost() * (1 + kRounding));
    }
  }
  static void expect_alike(const Answer& one, const Answer& other) {
    expect_no_worse(one, other);
    expect_no_worse(other, one);
  }

  Random random = Random(GetParam()).derive(1);
  const RandomModel model{Random(GetParam())};

 private:
  std::string common_;
  std::optional<Answer> fastest_;
};

TEST_P(Metamorphic, MoreMemoryNeverHurts) {
  for (const std::string& cluster : {std::string(), kNothingHidden}) {
    std::vector<Answer> answers{solve(cluster)};
    for (const double share : {0.95, 0.8, 0.6}) {
      answers.push_back(solve(cluster + memory_at(share)));
      for (const Answer& roomier : answers) expect_no_worse(roomier, answers.back());
    }
    EXPECT_TRUE(cluster.empty() || answers.front().is("optimal"));
  }
}

TEST_P(Metamorphic, AFasterLinkNeverHurts) {
  const std::string memory = random_memory();
  const auto with_links = [&](double node_rate, double network_rate) {
    const std::string levels = fmt::format(
        R"({{"name":"node","devices":4,"bytes_per_second":{}}},{{"name":"network","bytes_per_second":{}}})",
        node_rate, network_rate);
    return solve(fmt::format(R"({} --cluster {{"base":"h100","levels":[{}]}})", memory, levels));
  };
  const Answer slow = with_links(100e9, 25e9);
  expect_no_worse(with_links(400e9, 25e9), slow);
  expect_no_worse(with_links(100e9, 200e9), slow);
}

TEST_P(Metamorphic, OneRestrictionFewerNeverHurts) {
  const std::string memory = random_memory();
  const Answer free = solve(memory);
  for (const char* restriction : {"--portable", "--tie-layers", "--recompute never"}) {
    SCOPED_TRACE(restriction);
    expect_no_worse(free, solve(memory + restriction));
  }
}

TEST_P(Metamorphic, APinNeverHelps) {
  // A plan for very slow arithmetic shows layouts that the best plan lacks.
  const std::vector<std::string> pins =
      pins_shown_by(solve(R"(--cluster {"base":"h100","flops_per_second":1e9})").plan);
  const std::string options = random_memory() + (random.chance(0.5) ? "--tie-layers" : "");
  const Answer free = solve(options);
  for (int i = 0; i < 2; ++i) {
    const std::string& pin = pins[random.below(pins.size())];
    SCOPED_TRACE(pin);
    expect_no_worse(free, solve(fmt::format("{} --pin {}", options, pin)));
  }
}

TEST_P(Metamorphic, PinningWhatAPlanShowsKeepsThatPlan) {
  const std::string options = random_memory() + (random.chance(0.5) ? "--tie-layers" : "");
  const Answer free = solve(options);
  if (!free.has_plan()) return;
  for (const double share : {0.2, 1.0}) {
    std::string pins;
    for (const std::string& pin : pins_shown_by(free.plan)) {
      if (random.chance(share)) pins += " --pin " + pin;
    }
    SCOPED_TRACE(pins);
    expect_alike(free, solve(options + pins));
  }
}

TEST_P(Metamorphic, NamesDoNotMatter) {
  const std::string options = random_memory();
  expect_alike(solve(options), solve(options, RandomModel(Random(GetParam()), "z.").net().text()));
}

// The order sets what is in memory at once, so it does matter under a limit that binds.
TEST_P(Metamorphic, TheOrderOfOperatorsDoesNotMatterWithAmpleMemory) {
  const std::string other = reordered(model.net().text(), random);
  const Answer plain = solve(kNothingHidden);
  EXPECT_TRUE(plain.is("optimal"));
  expect_alike(plain, solve(kNothingHidden, other));
  expect_alike(solve(""), solve("", other));
}

TEST_P(Metamorphic, NoRunsBoundPassesAnothersPlan) {
  const std::string memory = random_memory();
  const Answer first = solve(memory);
  for (const char* search : {"--seed 2", "--epsilon 0.5"})
    expect_alike(first, solve(memory + search));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Metamorphic, testing::Range(0, 12));

}  // namespace
}  // namespace shardwright
