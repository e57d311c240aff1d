#pragma once

#include <filesystem>
#include <string>

#include "base/warn.h"
#include "launchers/rules.h"

// The files that launchers start from. They hold only numbers and our own words, and never text
// from the input.
namespace shardwright {

struct LaunchFile {
  std::string content;
  std::string command;    // To run on each node.
  std::string to_supply;  // What only the user knows, as sentences.
};

// The recipe is complete and breaks none of the launcher's rules. The file will lie at `path`.
LaunchFile launch_file(Launcher launcher, const Job& job, const GivenRecipe& recipe,
                       const std::filesystem::path& path, const Warn& warn);

struct Nodes {
  std::int64_t count = 1;
  std::int64_t devices_of_each = 1;
  std::int64_t devices_of_last = 1;
};

Nodes nodes_of(const Job& job, const GivenRecipe& recipe);

}  // namespace shardwright
