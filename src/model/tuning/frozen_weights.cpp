#include "model/tuning/frozen_weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "model/tuning/adapters.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::string_view kSpecialInGlobs = "*?[\\";

bool glob_matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void expect_match(const std::string& glob, const std::set<std::string>& weights) {
  const auto is_match = [&](const std::string& name) { return glob_matches(glob, name); };
  if (weights.contains(glob) || std::ranges::any_of(weights, is_match)) return;
  if (weights.empty()) {
    throw InputError(fmt::format("--frozen '{}': the model has no weights; leave it out", glob));
  }
  const auto middle = std::next(weights.begin(), std::ssize(weights) / 2);
  const std::set examples{*weights.begin(), *middle, *weights.rbegin()};
  throw InputError(
      fmt::format("--frozen '{}' matches no weight; write a glob for whole names such as '{}'",
                  glob, fmt::join(examples, "', '")));
}

}  // namespace

FrozenWeights::FrozenWeights(const std::vector<std::string>& globs, bool trains_only_adapters)
    : names_(globs.begin(), globs.end()), trains_only_adapters_(trains_only_adapters) {
  for (const std::string& glob : names_) {
    if (glob.find_first_of(kSpecialInGlobs) != std::string::npos) wildcards_.push_back(glob);
  }
}

bool FrozenWeights::contains(const std::string& weight_name) const {
  const auto is_match = [&](const std::string& glob) { return glob_matches(glob, weight_name); };
  return (trains_only_adapters_ && !is_adapter(weight_name)) || names_.contains(weight_name) ||
         std::ranges::any_of(wildcards_, is_match);
}

void FrozenWeights::mark(Graph& graph) const {
  std::set<std::string> weights;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.tensor(id).kind != TensorKind::parameter) continue;
    if (contains(*weights.emplace(graph.name_of(id)).first)) graph.freeze(id);
  }
  for (const std::string& glob : names_) expect_match(glob, weights);
}

std::string glob_for(std::string_view name) {
  std::string glob;
  for (const char letter : name) {
    if (kSpecialInGlobs.find(letter) != std::string_view::npos) glob += '\\';
    glob += letter;
  }
  return glob;
}

bool has_frozen_weights(const Graph& graph) {
  return graph.has_tensor([](const Tensor& tensor) { return tensor.is_frozen; });
}

}  // namespace shardwright
