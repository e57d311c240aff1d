#pragma once

#include <map>

#include "base/warn.h"
#include "io/stream/input_file.h"
#include "plan/launch.h"
#include "shardwright/options.h"

// Reads the file that a user starts a launcher with: Megatron's arguments or DeepSpeed's JSON.
namespace shardwright {

// What Megatron's arguments say of the model.
struct StatedShape {
  std::map<std::string, std::int64_t> sizes;  // By flag, without the dashes.
  // These are absent unless the file has the model's width.
  std::optional<bool> ties_embeddings;
  std::optional<bool> has_grouped_queries;
};

struct StatedLaunch {
  GivenRecipe recipe;
  std::int64_t batch = 1;
  std::optional<std::int64_t> sequence = {};
  StepOptions step = {};  // The options given, with the file's launcher, precision and optimizer.
  StatedShape shape = {};
};

// The options supply what the file lacks. Throws an InputError if they contradict it.
StatedLaunch read_launcher_file(InputFile& file, const ProblemOptions& options, const Warn& warn);

// Throws an InputError if the file is for another model.
void expect_same_shape(const StatedShape& shape, const TransformerConfig& model, const Warn& warn);

}  // namespace shardwright
