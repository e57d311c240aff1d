#include "api/plan_folder.h"

#include <fmt/format.h>

#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "io/plan/plan_file.h"
#include "io/stream/output_file.h"

namespace shardwright {

PlanFolder::PlanFolder(std::optional<std::filesystem::path> path, const Communicator& ranks)
    : path_(std::move(path)), ranks_(ranks) {
  ranks.fail_together([&] {
    if (!path_ || ranks.rank() > 0) return;
    std::error_code error;
    std::filesystem::create_directories(*path_, error);
    if (error) {
      throw InputError(fmt::format("{}: cannot make this folder: {}; give -o another",
                                   path_->string(), error.message()));
    }
    expect_writable(path_of(1));
  });
}

std::filesystem::path PlanFolder::path_of(std::int64_t number) const {
  return path_.value() / fmt::format("plan-{}.json", number);
}

std::string PlanFolder::cell_for(std::int64_t number) const {
  return path_ ? printable(path_of(number).string()) : "";
}

void PlanFolder::write(std::span<const Plan> plans, std::span<const std::int64_t> numbers,
                       const std::string& summary) const {
  keeping_summary(summary, [&] {
    ranks_.fail_together([&] {
      for (std::size_t i = 0; path_ && ranks_.rank() == 0 && i < plans.size(); ++i) {
        write_plan(plans[i], path_of(numbers[i]));
      }
    });
  });
}

}  // namespace shardwright
