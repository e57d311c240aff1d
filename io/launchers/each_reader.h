#pragma once

#include "io/json/json.h"
#include "io/launchers/launcher_reader.h"

// The reader for each launcher, and what they have in common.
namespace shardwright {

StatedLaunch read_megatron_arguments(std::string_view text, const ProblemOptions& options,
                                     const Warn& warn);
StatedLaunch read_deepspeed_settings(const JsonField& settings, const ProblemOptions& options,
                                     const Warn& warn);

std::optional<std::int64_t> given_dimension(const ProblemOptions& options, const std::string& name);

// Returns the file's number, or else the option's. `option` is as in "--dim batch=".
std::optional<std::int64_t> agreed_number(std::optional<std::int64_t> in_file,
                                          std::optional<std::int64_t> given,
                                          std::string_view option);
// Sets an option of the step, such as "precision", to the file's value.
void set_from_file(std::optional<std::string> StepOptions::*field, std::string_view option,
                   std::string_view in_file, StepOptions& step);
// The devices of a replica divide all devices; returns the quotient.
std::int64_t replicas_on(std::int64_t devices, const GivenRecipe& recipe);

void warn_not_predicted(std::string_view setting, const Warn& warn);

}  // namespace shardwright
