#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/json/json_printer.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace json = boost::json;

// These figures change neither a plan's cost nor its memory, so no cost model version fixes them.
constexpr std::array<std::string_view, 7> kAdvisoryFields{"simulated_communication_seconds",
                                                          "simulated_exposed_seconds",
                                                          "fusion",
                                                          "fusion_group",
                                                          "seconds_by_collective",
                                                          "seconds_by_layer",
                                                          "memory_over_step"};

// The fields that no FieldSink is given. `check_plan` has judged all but the last.
constexpr std::array<std::string_view, 7> kOutlineFields{
    "format", "status", "cost", "lower_bound", "peak_memory", "memory_limit", "run"};

// Where a claim and the truth first differ. The path is built as the comparison returns.
struct Difference {
  std::string path;
  std::string claimed;
  std::string truth;
};

std::string brief(const json::value& value) {
  constexpr std::size_t kMostCharacters = 80;
  const std::string text = json_text(value);
  return text.size() <= kMostCharacters ? text : text.substr(0, kMostCharacters) + "...";
}

bool are_close(const json::value& claimed, const json::value& truth) {
  if (!claimed.is_number() || !truth.is_double()) return claimed == truth;
  constexpr double kTolerance = 1e-9;  // Decimal text and the order of sums both round.
  const double number = truth.get_double();
  return std::abs(claimed.to_number<double>() - number) <= kTolerance * std::abs(number);
}

// Compares each field that it is given with the document's. A field that the document leaves out
// claims nothing.
class ClaimChecker final : public FieldSink {
 public:
  ClaimChecker(const json::object& document, bool is_of_older_version)
      : document_(document), is_of_older_version_(is_of_older_version) {}

  void field(std::string_view key, const json::value& value) override {
    if (const json::value* claimed = claim_of(key)) judge(key, compare(*claimed, value));
  }

  void list(std::string_view key, std::size_t size, const EntryMaker& entry) override {
    const json::value* claimed = claim_of(key);
    if (claimed == nullptr) return;
    if (claimed->is_array() && claimed->get_array().size() == size) {
      judge(key,
            compare_entries(claimed->get_array(), [&](std::size_t i) { return entry(i, {}); }));
    } else if (!excuse(key)) {
      throw InputError(fmt::format("its {} should be a list of {}", key, size));
    }
  }

  UnconfirmedFields finish() {
    for (const json::key_value_pair& member : document_) {
      if (!seen_.contains(std::string_view(member.key()))) note_extra(member);
    }
    return std::move(unconfirmed_);
  }

 private:
  const json::value* claim_of(std::string_view key) {
    seen_.emplace(key);
    return document_.if_contains(key);
  }

  // Returns whether a field may differ, and notes it if so.
  bool excuse(std::string_view key) {
    if (!is_of_older_version_ || std::ranges::count(kAdvisoryFields, key) == 0) return false;
    unconfirmed_.outdated.emplace(key);
    return true;
  }

  void note_extra(const json::key_value_pair& member) {
    if (!excuse(member.key())) unconfirmed_.unknown.emplace(member.key());
  }

  void judge(std::string_view key, const std::optional<Difference>& difference) {
    if (!difference || excuse(key)) return;
    throw InputError(fmt::format("it gives {}{} as {}, but that is {}", key, difference->path,
                                 difference->claimed, difference->truth));
  }

  std::optional<Difference> compare_entries(const json::array& claimed, const auto& truth_at) {
    for (std::size_t i = 0; i < claimed.size(); ++i) {
      std::optional<Difference> difference = compare(claimed[i], truth_at(i));
      if (!difference) continue;
      difference->path.insert(0, fmt::format("[{}]", i));
      return difference;
    }
    return std::nullopt;
  }

  std::optional<Difference> compare_members(const json::object& claimed,
                                            const json::object& truth) {
    for (const json::key_value_pair& member : claimed) {
      const json::value* own = truth.if_contains(member.key());
      if (own == nullptr) {
        note_extra(member);
      } else if (auto difference = compare(member.value(), *own);
                 difference && !excuse(member.key())) {
        difference->path.insert(0, "." + std::string(member.key()));
        return difference;
      }
    }
    return std::nullopt;
  }

  std::optional<Difference> compare(const json::value& claimed, const json::value& truth) {
    if (claimed.is_object() && truth.is_object()) {
      return compare_members(claimed.get_object(), truth.get_object());
    }
    if (claimed.is_array() && truth.is_array() &&
        claimed.get_array().size() == truth.get_array().size()) {
      return compare_entries(claimed.get_array(),
                             [&](std::size_t i) -> const json::value& { return truth.at(i); });
    }
    if (are_close(claimed, truth)) return std::nullopt;
    return Difference{"", brief(claimed), brief(truth)};
  }

  const json::object& document_;
  bool is_of_older_version_;
  std::set<std::string, std::less<>> seen_{kOutlineFields.begin(), kOutlineFields.end()};
  UnconfirmedFields unconfirmed_;
};

}  // namespace

UnconfirmedFields PlanFile::expect_claims_of(const ModelPlan& truth) const {
  ClaimChecker checker(document_.as_object(), truth.deployment.version < kCostModelVersion);
  emit_setting(truth, checker);
  if (plan_.has_choices()) emit_choices(truth, checker);
  // Emitting a baseline works out its cost and peak memory from its breakdown.
  emit_alternatives(std::get<ModelPlan>(plan_.content), checker);
  return checker.finish();
}

}  // namespace shardwright
