#include "mindspore/options/remarks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mindspore/options/option_table.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// Why an option has no effect, such as "under the time cost model". Empty if it has one.
std::string why_idle(const Option& option, const OptionValues& values, bool is_changed,
                     std::optional<CostModel> model) {
  if (!model && option.scope != Scope::any_problem) return "on a contest problem";
  if (model == CostModel::time && option.scope == Scope::mindspore_model) {
    return "under the time cost model; add --cost-model mindspore";
  }
  if (!is_changed || option.need.holds == nullptr || option.need.holds(values)) return "";
  return fmt::format("without {}", option.need.text);
}

}  // namespace

void expect_valid_fusion(const OptionValues& values) {
  if (values.fusion_algorithm != 2) return;
  const auto expect_above = [&](double OptionValues::*member, double least) {
    if (values.*member > least) return;
    const Option& option =
        *std::ranges::find(option_table(), Option::Member(member), &Option::member);
    throw InputError(fmt::format("for fusion algorithm 2, {} must be {}, not {}; set it above {}",
                                 option.name, option.range.text, values.*member, least));
  };
  expect_above(&OptionValues::fusion_inherent_time, 0);
  expect_above(&OptionValues::fusion_time_per_element, 0);
  expect_above(&OptionValues::fusion_time_per_depth, 0);
  expect_above(&OptionValues::fusion_tail_time, values.fusion_inherent_time);
}

std::vector<std::string> idle_option_warnings(const MindSporeOptions& options,
                                              std::optional<CostModel> model) {
  const CostModel defaults = model.value_or(CostModel::time);
  const OptionValues values = values_of(options, defaults);
  std::map<std::string, std::vector<std::string_view>> names_by_reason;
  for (const auto& [name, value] : options.given()) {
    const Option& option = option_named(name);
    const std::string reason =
        why_idle(option, values, value != option.default_under(defaults), model);
    if (!reason.empty()) names_by_reason[reason].push_back(option.name);
  }
  std::vector<std::string> warnings;
  warnings.reserve(names_by_reason.size());
  for (const auto& [reason, names] : names_by_reason) {
    warnings.push_back(fmt::format("{} {} no effect {}", fmt::join(names, ", "),
                                   names.size() == 1 ? "has" : "have", reason));
  }
  if (model && values.fusion_algorithm != 0 && !values.fuses_by_depth()) {
    warnings.emplace_back(
        values.fusion_algorithm == 1
            ? "fusion algorithm 1 is off: it needs costmodel_allreduce_fusion_times >= 2 and "
              "costmodel_allreduce_fusion_tail_percent in [0, 1)"
            : "costmodel_allreduce_fusion_algorithm has no effect unless it is 1 or 2");
  }
  return warnings;
}

std::string option_listing(const MindSporeOptions& options, CostModel model) {
  std::string text = fmt::format("# The options under --cost-model {}.\n", name_of(model));
  for (const Option& option : option_table()) {
    text += fmt::format("\n# {}\n# {}; by default {}\n{} = {}\n", option.meaning, option.range.text,
                        to_string(option.default_under(model)), option.name,
                        to_string(options.get(option.name, model)));
  }
  return text;
}

}  // namespace shardwright
