#pragma once

#include "io/launchers/launch_file.h"

// The writer for each launcher, and what they have in common.
namespace shardwright {

LaunchFile megatron_file(const Job& job, const GivenRecipe& recipe,
                         const std::filesystem::path& path, const Warn& warn);
LaunchFile torchtitan_file(const Job& job, const GivenRecipe& recipe,
                           const std::filesystem::path& path, const Warn& warn);
LaunchFile deepspeed_file(const Job& job, const GivenRecipe& recipe,
                          const std::filesystem::path& path, const Warn& warn);
LaunchFile maxtext_file(const Job& job, const GivenRecipe& recipe,
                        const std::filesystem::path& path, const Warn& warn);

// Quotes text so that a shell takes it as one word.
std::string shell_word(std::string_view text);
// Likewise, and no program takes the word for an option.
std::string path_word(const std::filesystem::path& path);
// torchrun with its options, but without a script.
std::string torchrun_command(const Nodes& nodes);

// Whether the plan keeps gradients in 32 bits, beside weights in 16.
bool keeps_fp32_gradients(const Job& job);

}  // namespace shardwright
