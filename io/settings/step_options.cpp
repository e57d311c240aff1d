#include "io/settings/step_options.h"

#include <boost/json/value_from.hpp>

#include "cost/training.h"

namespace shardwright {

boost::json::object step_options_object(const StepOptions& step) {
  boost::json::object object;
  if (step.micro_batches) object["micro_batches"] = *step.micro_batches;
  if (step.recompute) object["recompute"] = name_of(*step.recompute);
  if (step.optimizer) object["optimizer"] = *step.optimizer;
  if (step.precision) object["precision"] = *step.precision;
  if (step.gradient_precision) object["gradient_precision"] = *step.gradient_precision;
  if (!step.pins.empty()) object["pins"] = boost::json::value_from(step.pins);
  if (step.portable) object["portable"] = true;
  return object;
}

StepOptions read_step_options(const JsonField& options) {
  const auto text = [&](std::string_view key) {
    const std::optional<JsonField> field = options.find(key);
    return field ? std::optional(field->text()) : std::nullopt;
  };
  StepOptions step{{}, {}, text("optimizer"), text("precision"), text("gradient_precision"), {}};
  if (const auto count = options.find("micro_batches")) {
    step.micro_batches =
        count->integer() == StepOptions::kAuto ? StepOptions::kAuto : count->positive_integer();
  }
  if (const auto when = text("recompute")) step.recompute = recompute_named(*when);
  if (const auto pins = options.find("pins")) step.pins = pins->texts();
  if (const auto flag = options.find("portable")) step.portable = flag->flag();
  return step;
}

}  // namespace shardwright
