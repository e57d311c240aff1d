#pragma once

#include <boost/json/value.hpp>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "io/stream/input_file.h"
#include "plan/plan.h"

// Plans as JSON, in the format of docs/plan-format.md.
namespace shardwright {

inline constexpr std::string_view kPlanFormat = "shardwright-plan/1";
inline constexpr std::string_view kPipelinedPlanFormat = "shardwright-plan/2";

void write_plan(const Plan& plan, const std::filesystem::path& path);

// The names of a plan file's fields that a check neither confirmed nor found false.
struct UnconfirmedFields {
  // Advisory figures of an older cost model version, which this release works out differently.
  std::set<std::string> outdated;
  std::set<std::string> unknown;  // This release writes no such field for this plan.
};

class PlanFile {
 public:
  // Throws an InputError that starts with the path.
  static PlanFile open(const std::filesystem::path& path);
  explicit PlanFile(InputFile& file);

  // The plan's status, options, choices and alternatives, but no figure that follows from those.
  const Plan& plan() const { return plan_; }
  const boost::json::value& document() const { return document_; }
  // Throws an InputError that names the first field that disagrees with `truth`, or with the other
  // figures of its own baseline or recipe.
  UnconfirmedFields expect_claims_of(const ModelPlan& truth) const;

 private:
  boost::json::value document_;
  Plan plan_;
};

}  // namespace shardwright
