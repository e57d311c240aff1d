#pragma once

#include <fmt/ranges.h>

#include "cli/program.h"
#include "cli/solving.h"

// Reads plans of the time model as their users do.
namespace shardwright {

inline std::filesystem::path example(const std::string& name) {
  return kRepository / "examples" / (name + ".json");
}

inline double figure(const json::value& object, std::string_view pointer) {
  return number(object.at_pointer(pointer));
}

// The layout in a tensor's entry, as in "data+model,_".
inline std::string layout_of(const json::value& tensor) {
  std::vector<std::string> dimensions;
  for (const json::value& axes : tensor.at("layout").as_array()) {
    const auto names = json::value_to<std::vector<std::string>>(axes);
    dimensions.push_back(names.empty() ? "_" : fmt::format("{}", fmt::join(names, "+")));
  }
  return fmt::format("{}", fmt::join(dimensions, ","));
}

// The entries whose names have this ending. There must be some.
inline std::vector<json::value> ending_in(const json::value& list, std::string_view end) {
  std::vector<json::value> found;
  for (const json::value& entry : list.as_array()) {
    if (entry.at("name").as_string().ends_with(end)) found.push_back(entry);
  }
  EXPECT_FALSE(found.empty()) << end;
  return found;
}

inline void expect_no_better_recipe(const json::object& plan) {
  json::array others = plan.at("baselines").as_array();
  others.push_back(plan.at("recipe"));
  for (const json::value& other : others) {
    if (!other.at("fits").as_bool()) continue;
    EXPECT_LE(figure(plan, "/cost"), figure(other, "/cost") * (1 + 1e-9)) << other.at("name");
  }
}

class PlanningTest : public Program<FileTest> {
 protected:
  json::object solve_net(const Net& net, const std::string& options) const {
    return solve(0, write("graph.json", net.text()), "--gap 0 --rounds 200 " + options);
  }

  // Llama 3 8B, with fewer layers.
  std::filesystem::path llama(int layers) const {
    return write("llama.json", replaced(bytes_of(kLlamaConfig), R"("num_hidden_layers": 32)",
                                        fmt::format(R"("num_hidden_layers": {})", layers)));
  }

  Outcome try_solving(const std::filesystem::path& input, const std::string& options) const {
    return run(0, fmt::format("solve {} -o plan.json {}", word(input), options));
  }
};

}  // namespace shardwright
