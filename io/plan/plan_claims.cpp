#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <cmath>

#include "io/json/json_printer.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"
#include "partition/mpi/share_out.h"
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

// True if `text` lists these entries just as they are printed, but for the space between them.
// Printing is quicker than parsing, and a true plan's text nearly always passes.
bool is_text_of(const json::array& entries, std::string_view text) {
  const auto take = [&](std::string_view expected) {
    text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
    if (!text.starts_with(expected)) return false;
    text.remove_prefix(expected.size());
    return true;
  };
  std::string printed;
  for (const json::value& entry : entries) {
    printed.clear();
    append_json_text(entry, printed);
    if (!take(&entry == entries.begin() ? "[" : ",") || !take(printed)) return false;
  }
  return take("]") && text.empty();
}

// Compares claims with the truth, and notes those that it can neither confirm nor refute.
class ClaimComparer {
 public:
  explicit ClaimComparer(bool is_of_older_version) : is_of_older_version_(is_of_older_version) {}

  // Returns whether a field may differ, and notes it if so.
  bool excuse(std::string_view key) {
    if (!is_of_older_version_ || std::ranges::count(kAdvisoryFields, key) == 0) return false;
    unconfirmed.outdated.emplace(key);
    return true;
  }

  void note_extra(const json::key_value_pair& member) {
    if (!excuse(member.key())) unconfirmed.unknown.emplace(member.key());
  }

  void judge(std::string_view key, const std::optional<Difference>& difference) {
    if (!difference || excuse(key)) return;
    throw InputError(fmt::format("it gives {}{} as {}, but that is {}", key, difference->path,
                                 difference->claimed, difference->truth));
  }

  // Messages count the entries from `first`.
  std::optional<Difference> compare_entries(std::span<const json::value> claimed,
                                            const json::array& truth, std::size_t first = 0) {
    for (std::size_t i = 0; i < claimed.size(); ++i) {
      std::optional<Difference> difference = compare(claimed[i], truth[i]);
      if (!difference) continue;
      difference->path.insert(0, fmt::format("[{}]", first + i));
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
        difference->path.insert(0, fmt::format(".{}", std::string_view(member.key())));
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
      return compare_entries(claimed.get_array(), truth.get_array());
    }
    if (are_close(claimed, truth)) return std::nullopt;
    return Difference{"", brief(claimed), brief(truth)};
  }

  UnconfirmedFields unconfirmed;

 private:
  bool is_of_older_version_;
};

// Compares each field that it is given with the document's. A field that the document leaves out
// claims nothing. All ranks run it, and share out the chunks of each list.
class ClaimChecker final : public FieldSink {
 public:
  ClaimChecker(const JsonDocument& document, bool is_of_older_version, const Communicator& ranks)
      : document_(document), is_of_older_version_(is_of_older_version), ranks_(ranks) {}

  void field(std::string_view key, const json::value& value) override {
    if (const json::value* claimed = claim_of(key)) own_.judge(key, own_.compare(*claimed, value));
  }

  void list(std::string_view key, std::size_t size, const ChunkMaker& make_chunk) override {
    const json::value* claimed = claim_of(key);
    if (claimed == nullptr) return;
    const auto packed = document_.lists.find(key);
    const bool is_packed = packed != document_.lists.end();
    if (!claimed->is_array() ||
        (is_packed ? packed->second.size : claimed->get_array().size()) != size) {
      if (own_.excuse(key)) return;
      throw InputError(fmt::format("its {} should be a list of {}", key, size));
    }
    const auto compare_chunk = [&](std::size_t chunk) {
      const ChunkRange range(chunk, size);
      json::monotonic_resource storage;
      const json::array truth = make_chunk(chunk, &storage);
      if (is_packed && is_text_of(truth, unpack_text(packed->second.packed_chunks[chunk]))) {
        return UnconfirmedFields();
      }
      const json::array unpacked =
          is_packed ? packed->second.chunk(chunk, &storage) : json::array();
      const std::span entries(is_packed ? unpacked.data() : &claimed->get_array()[range.first],
                              range.end - range.first);
      ClaimComparer comparer(is_of_older_version_);
      comparer.judge(key, comparer.compare_entries(entries, truth, range.first));
      return std::move(comparer.unconfirmed);
    };
    for (UnconfirmedFields& found : work_on_share(chunk_count_of(size), ranks_, compare_chunk)) {
      own_.unconfirmed.outdated.merge(found.outdated);
      own_.unconfirmed.unknown.merge(found.unknown);
    }
  }

  // For a field that is only for people to read.
  void accept(std::string_view key) { seen_.emplace(key); }

  UnconfirmedFields finish() {
    for (const json::key_value_pair& member : document_.outline.as_object()) {
      if (!seen_.contains(std::string_view(member.key()))) own_.note_extra(member);
    }
    return {of_all_ranks(own_.unconfirmed.outdated), of_all_ranks(own_.unconfirmed.unknown)};
  }

 private:
  const json::value* claim_of(std::string_view key) {
    seen_.emplace(key);
    return document_.outline.as_object().if_contains(key);
  }

  std::set<std::string> of_all_ranks(const std::set<std::string>& names) const {
    const std::vector all = ranks_.all_gather(std::vector(names.begin(), names.end()));
    return {all.begin(), all.end()};
  }

  const JsonDocument& document_;
  bool is_of_older_version_;
  const Communicator& ranks_;
  std::set<std::string, std::less<>> seen_{kOutlineFields.begin(), kOutlineFields.end()};
  ClaimComparer own_{is_of_older_version_};
};

}  // namespace

UnconfirmedFields PlanFile::expect_claims_of(const ModelPlan& truth,
                                             const Communicator& ranks) const {
  ClaimChecker checker(*document_, truth.deployment.version < kCostModelVersion, ranks);
  if (!has_plan(plan_.status)) checker.accept("reason");
  emit_setting(truth, checker);
  if (plan_.has_choices()) emit_choices(truth, checker);
  // Emitting a baseline works out its cost and peak memory from its breakdown.
  emit_alternatives(std::get<ModelPlan>(plan_.content), checker);
  return checker.finish();
}

}  // namespace shardwright
