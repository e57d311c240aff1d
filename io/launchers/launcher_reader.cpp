#include "io/launchers/launcher_reader.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "cost/training.h"
#include "io/launchers/each_reader.h"
#include "io/limits.h"

namespace shardwright {
namespace {

// So that "bf16" equals "bfloat16", and "adamw" equals "adam".
StepOptions with_canonical_names(StepOptions step) {
  write_training(training_from(step), step);
  if (step.launcher) boost::to_lower(*step.launcher);
  return step;
}

// A script may hold a JSON file too, and JSON may start with a comment.
bool is_for_deepspeed(std::string_view text) {
  if (boost::trim_left_copy(std::string(text)).starts_with('{')) return true;
  return !boost::contains(text, "--micro-batch-size") &&
         (boost::contains(text, R"("train_)") || boost::contains(text, R"("zero_optimization")"));
}

// DeepSpeed allows comments and trailing commas, which our own parser does not.
boost::json::value parse_deepspeed_json(std::string text) {
  boost::json::parse_options lenient;
  lenient.allow_comments = lenient.allow_trailing_commas = true;
  boost::system::error_code error;
  boost::json::parse(text, error);
  if (error) {
    const boost::json::value value = boost::json::parse(text, error, {}, lenient);
    if (!error) text = boost::json::serialize(value);
  }
  InputFile file(view_bytes(text));
  return parse_json(file, kMostSettingsBytes);
}

}  // namespace

StatedLaunch read_launcher_file(InputFile& file, const ProblemOptions& options, const Warn& warn) {
  const std::string text = file.read_rest(kMostSettingsBytes);
  StatedLaunch launch =
      is_for_deepspeed(text)
          ? read_deepspeed_settings(JsonField(parse_deepspeed_json(text)), options, warn)
          : read_megatron_arguments(text, options, warn);
  const std::int64_t examples = launch.recipe.data * launch.recipe.micro_batch.value();
  if (launch.batch % examples != 0) {
    throw InputError(fmt::format(
        "a batch of {} is no multiple of {} replicas x a micro-batch of {}; change one of them, or "
        "the devices",
        launch.batch, launch.recipe.data, *launch.recipe.micro_batch));
  }
  lay_out(launch.recipe);  // It throws if the degrees do not nest.
  return launch;
}

std::optional<std::int64_t> given_dimension(const ProblemOptions& options,
                                            const std::string& name) {
  const auto found = options.dimensions.find(name);
  if (found == options.dimensions.end()) return std::nullopt;
  if (found->second < 1) throw InputError(fmt::format("--dim {} must be at least 1", name));
  return found->second;
}

std::optional<std::int64_t> agreed_number(std::optional<std::int64_t> in_file,
                                          std::optional<std::int64_t> given,
                                          std::string_view option) {
  if (!in_file || !given || in_file == given) return in_file ? in_file : given;
  throw InputError(
      fmt::format("{}{} contradicts the file, which has {}; leave the option out, or "
                  "change the file",
                  option, *given, *in_file));
}

void set_from_file(std::optional<std::string> StepOptions::*field, std::string_view option,
                   std::string_view in_file, StepOptions& step) {
  const StepOptions given = step;
  step.*field = in_file;
  if (!(given.*field) || with_canonical_names(given) == with_canonical_names(step)) return;
  throw InputError(fmt::format(
      "--{} {} contradicts the file, which has {}; leave the option out, or change the file",
      option, (given.*field).value_or(""), in_file));
}

std::int64_t replicas_on(std::int64_t devices, const GivenRecipe& recipe) {
  const std::int64_t replica = recipe.device_count();
  if (devices > Mesh::kMostDevices) {
    throw InputError(
        fmt::format("there may be at most {} devices; give fewer", Mesh::kMostDevices));
  }
  if (devices >= replica && devices % replica == 0) return devices / replica;
  throw InputError(fmt::format(
      "one replica of the model takes {} devices, which does not divide all {}; make them agree",
      replica, devices));
}

void warn_not_predicted(std::string_view setting, const Warn& warn) {
  warn(fmt::format("{} changes the time or the memory, but the prediction leaves it out", setting));
}

}  // namespace shardwright
