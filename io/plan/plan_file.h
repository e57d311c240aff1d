#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "io/json/json_list.h"
#include "plan/plan.h"

// Plans as JSON or HDF5, in the format of docs/plan-format.md.
namespace shardwright {

inline constexpr std::string_view kPlanFormat = "shardwright-plan/1";
inline constexpr std::string_view kPipelinedPlanFormat = "shardwright-plan/2";

// The lists with an entry for each operator, tensor or edge.
inline constexpr std::array<std::string_view, 5> kLongListsOfPlan{"operators", "losses", "tensors",
                                                                  "parameters", "edges"};

// Collective: all ranks have the plan, and each makes its share of the long lists, which rank 0
// writes. A path that ends in .h5 or .hdf5 gets HDF5. Throws an InputError on all ranks.
void write_plan(const Plan& plan, const std::filesystem::path& path,
                const Communicator& ranks = {});

// The names of a plan file's fields that a check neither confirmed nor found false.
struct UnconfirmedFields {
  // Advisory figures of an older cost model version, which this release works out differently.
  std::set<std::string> outdated;
  std::set<std::string> unknown;  // This release writes no such field for this plan.
};

// Its functions are collective, and each rank parses only its share of the long lists.
class PlanFile {
 public:
  // Only rank 0 opens the file. Throws an InputError that starts with the path.
  static PlanFile open(const std::filesystem::path& path, const Communicator& ranks = {});
  // The same, but a malformed entry of the sharding is found only when it is read. That saves a
  // caller that reads them all a pass over the file.
  static PlanFile open_lazily(const std::filesystem::path& path, const Communicator& ranks);
  explicit PlanFile(InputFile& file);

  // Throws an InputError that names the first malformed entry of the sharding.
  void expect_well_formed(const Communicator& ranks) const;

  // The plan's status, options, choices and alternatives, but no figure that follows from those.
  const Plan& plan() const { return plan_; }
  // Its long lists are empty.
  const boost::json::value& document() const { return document_->outline; }
  // Throws an InputError that names the first field that disagrees with `truth`, or with the other
  // figures of its own baseline or recipe.
  UnconfirmedFields expect_claims_of(const ModelPlan& truth, const Communicator& ranks = {}) const;

 private:
  PlanFile(JsonDocument document, const Communicator& ranks);

  std::shared_ptr<const JsonDocument> document_;
  Plan plan_;
};

}  // namespace shardwright
