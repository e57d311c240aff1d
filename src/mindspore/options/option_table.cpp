#include "mindspore/options/option_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>
#include <utility>
#include <vector>

#include "shardwright/error.h"

namespace shardwright {
namespace {

using enum Scope;
using V = OptionValues;
using Whole = std::int64_t;

constexpr Option::Range kSwitch{"true or false"};
constexpr Option::Range kPositive{"a number > 0", [](double x) { return x > 0; }};
constexpr Option::Range kNotNegative{"a number >= 0", [](double x) { return x >= 0; }};
constexpr Option::Range kShare{"a number in [0, 1]", [](double x) { return x >= 0 && x <= 1; }};

constexpr Option::Need kTraining{"training", [](const V& v) { return v.run_phase == 0; }};
constexpr Option::Need kAlgorithm1{"costmodel_allreduce_fusion_algorithm=1",
                                   [](const V& v) { return v.fusion_algorithm == 1; }};
constexpr Option::Need kAlgorithm2{"costmodel_allreduce_fusion_algorithm=2",
                                   [](const V& v) { return v.fusion_algorithm == 2; }};

// As in MindSpore, the ranges of the fusion options count only once their algorithm is chosen.
// clang-format off
const std::array<Option, 26> kOptions{{
    {"device_memory_capacity", &V::memory_capacity_bytes, 0x1p34, kPositive, any_problem,
     "bytes per device; the same as --memory"},
    {"costmodel_alpha", &V::alpha, 1.0, kPositive, mindspore_model, "the weight of computation"},
    {"costmodel_beta", &V::beta, 400.0, kPositive, mindspore_model, "the weight of communication"},
    {"costmodel_gamma", &V::gamma, 0.001, kShare, mindspore_model,
     "the share of gradient all-reduces that counts", kTraining},
    {"costmodel_communi_threshold", &V::small_transfer_bytes, 2048.0, kNotNegative, mindspore_model,
     "bytes up to which a transfer is small"},
    {"costmodel_communi_const", &V::small_transfer_price, 3072.0, kNotNegative, mindspore_model,
     "the price of a small transfer"},
    {"costmodel_communi_bias", &V::large_transfer_surcharge, 1024.0, kNotNegative, mindspore_model,
     "the surcharge on a larger transfer"},
    {"run_phase", &V::run_phase, Whole{0},
     {"0 (training) or 1 (inference)", [](double x) { return x == 0 || x == 1; }}, any_model,
     "the same as --phase"},
    {"multi_subgraphs", &V::ties_clones, false, kSwitch, any_model,
     "clones of an operator share one strategy"},
    {"dp_algo_single_loop", &V::ties_layers, true, kSwitch, any_model,
     "repeated layers share strategies; the same as --tie-layers"},

    {"costmodel_allreduce_fusion_algorithm", &V::fusion_algorithm, Whole{0},
     {"a whole number: 1, 2, or any other for neither"}, any_model,
     "group gradients by depth (1) or by time (2)", kTraining},
    {"costmodel_allreduce_fusion_times", &V::fusion_times, Whole{0}, {"a whole number >= 2"},
     any_model, "algorithm 1: the number of groups", kAlgorithm1},
    {"costmodel_allreduce_fusion_tail_percent", &V::fusion_tail_share, 0.1, {"a number in [0, 1)"},
     any_model, "algorithm 1: the first group's share of the depth", kAlgorithm1},
    {"costmodel_allreduce_fusion_tail_time", &V::fusion_tail_time, 0.1,
     {"a number > the inherent time"}, any_model,
     "algorithm 2: the time allowed after the backward pass", kAlgorithm2},
    {"costmodel_allreduce_fusion_allreduce_inherent_time", &V::fusion_inherent_time, 0.1,
     {"a number > 0"}, any_model, "algorithm 2: the fixed time of an all-reduce", kAlgorithm2},
    {"costmodel_allreduce_fusion_allreduce_bandwidth", &V::fusion_time_per_element, 0.1,
     {"a number > 0"}, any_model, "algorithm 2: the time per element", kAlgorithm2},
    {"costmodel_allreduce_fusion_computation_time_parameter", &V::fusion_time_per_depth, 0.1,
     {"a number > 0"}, any_model, "algorithm 2: the time per unit of depth", kAlgorithm2},

    {"fully_use_devices", &V::fully_uses_devices, true, kSwitch, any_model,
     "an operator is split over all devices, or over none"},
    {"elementwise_op_strategy_follow", &V::follows_elementwise, false, kSwitch, any_model,
     "no redistribution after an elementwise operator"},
    {"tensor_slice_align_enable", &V::aligns_slices, false, kSwitch, any_model,
     "a MatMul's slices must be aligned"},
    {"tensor_slice_align_size", &V::slice_alignment, Whole{16},
     {"a whole number in [1, 1024]", [](double x) { return x >= 1 && x <= 1024; }}, any_model,
     "the multiple that they are aligned to",
     {"tensor_slice_align_enable=true", [](const V& v) { return v.aligns_slices; }}},
    {"enable_algo_approxi", &V::approximates, false, kSwitch, any_problem,
     "shorten the lists of strategies in an elimination"},
    {"algo_approxi_epsilon", &V::epsilon, 0.1,
     {"a number in (0, 1]", [](double x) { return x > 0 && x <= 1; }}, any_problem,
     "to ceil(1/epsilon); the two are the same as --epsilon",
     {"enable_algo_approxi=true", [](const V& v) { return v.approximates; }}},

    {"costmodel_simplify_cal", &V::drops_dominated, true, kSwitch, any_problem,
     "drop dominated strategies before the search"},
    {"triangle_star_strategy_overwrite", &V::overwrites_strategies, true, kSwitch, any_problem,
     "no effect: triangles and stars are eliminated exactly",
     {"an inexact elimination, and there is none", [](const V&) { return false; }}},
    {"enable_alltoall", &V::uses_all_to_all, false, kSwitch, mindspore_model,
     "a redistribution may use all-to-all"},
}};
// clang-format on

// The fewest edits that make `word` out of `text` or, with `any_part`, out of a substring of it.
std::size_t edit_distance(std::string_view word, std::string_view text, bool any_part) {
  std::vector<std::size_t> row(text.size() + 1);
  if (!any_part) std::iota(row.begin(), row.end(), 0);
  for (const char letter : word) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == text[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return any_part ? std::ranges::min(row) : row.back();
}

}  // namespace

MindSporeOptions::Value Option::default_under(CostModel model) const {
  const bool is_off = model != CostModel::mindspore && scope != any_problem &&
                      std::holds_alternative<bool>(mindspore_default);
  return is_off ? false : mindspore_default;
}

std::span<const Option> option_table() { return kOptions; }

const Option& option_named(std::string_view name) {
  const auto* const match = std::ranges::find(kOptions, name, &Option::name);
  if (match != kOptions.end()) return *match;
  const std::string_view start = name.substr(0, 100);
  const std::string lowered = boost::to_lower_copy(std::string(start));
  // The names are long, and people leave parts of them out.
  const Option& nearest = *std::ranges::min_element(kOptions, {}, [&](const Option& option) {
    return std::pair(edit_distance(lowered, option.name, true),
                     edit_distance(lowered, option.name, false));
  });
  throw InputError(
      fmt::format("there is no option '{}'; did you mean {}? `shardwright options` lists them all",
                  start, nearest.name));
}

}  // namespace shardwright
