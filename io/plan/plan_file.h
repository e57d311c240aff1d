#pragma once

#include <boost/json/value.hpp>
#include <filesystem>
#include <string_view>

#include "io/stream/input_file.h"
#include "plan/plan.h"

// Plans as JSON, in the format of docs/plan-format.md.
namespace shardwright {

inline constexpr std::string_view kPlanFormat = "shardwright-plan/1";

void write_plan(const Plan& plan, const std::filesystem::path& path);

class PlanFile {
 public:
  // Throws an InputError that starts with the path.
  static PlanFile open(const std::filesystem::path& path);
  explicit PlanFile(InputFile& file);

  // Its figures, options and choices, without all that follows from those.
  const Plan& plan() const { return plan_; }
  const boost::json::value& document() const { return document_; }
  // Throws an InputError that names the first field which says otherwise.
  void expect_claims_of(const ModelPlan& truth) const;

 private:
  boost::json::value document_;
  Plan plan_;
};

}  // namespace shardwright
