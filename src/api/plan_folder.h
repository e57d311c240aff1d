#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "partition/mpi/communicator.h"
#include "plan/plan.h"

namespace shardwright {

// The folder for a command's several plans, if the user gave one. Each plan's file has a number.
class PlanFolder {
 public:
  // Collective. Makes the folder, so that a failure comes before the search.
  PlanFolder(std::optional<std::filesystem::path> path, const Communicator& ranks);

  // For the last column of a table. Both are empty without a folder.
  std::string heading() const { return path_ ? "Plan" : ""; }
  std::string cell_for(std::int64_t number) const;
  // The line that ends the table.
  std::string advice() const {
    return path_ ? "" : "Add -o FOLDER to write these plans to files.\n";
  }

  // Collective. An InputError keeps the summary.
  void write(std::span<const Plan> plans, std::span<const std::int64_t> numbers,
             const std::string& summary) const;

 private:
  std::filesystem::path path_of(std::int64_t number) const;

  std::optional<std::filesystem::path> path_;
  const Communicator& ranks_;
};

}  // namespace shardwright
