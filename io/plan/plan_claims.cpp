#include <fmt/format.h>

#include <cmath>

#include "io/json/json_printer.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace json = boost::json;

// Where a claim and the truth first differ. Its path is built on the way back.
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
  if (!claimed.is_number() || !truth.is_double()) {
    return claimed == truth;
  }
  constexpr double kTolerance = 1e-9;  // Of decimal text, and of sums in another order.
  const auto number = truth.get_double();
  return std::abs(claimed.to_number<double>() - number) <= kTolerance * std::abs(number);
}

// Fields that a plan leaves out claim nothing. Nor do those that we do not know.
std::optional<Difference> compare(const json::value& claimed, const json::value& truth) {
  const auto within = [](const std::string& step, Difference difference) {
    difference.path.insert(0, step);
    return difference;
  };
  if (claimed.is_object() && truth.is_object()) {
    for (const auto& member : truth.get_object()) {
      const json::value* own = claimed.get_object().if_contains(member.key());
      const auto difference = own == nullptr ? std::nullopt : compare(*own, member.value());
      if (difference)
        return within(fmt::format(".{}", std::string_view(member.key())), *difference);
    }
    return std::nullopt;
  }
  if (claimed.is_array() && truth.is_array() &&
      claimed.get_array().size() == truth.get_array().size()) {
    for (std::size_t i = 0; i < truth.get_array().size(); ++i) {
      const auto difference = compare(claimed.at(i), truth.at(i));
      if (difference) return within(fmt::format("[{}]", i), *difference);
    }
    return std::nullopt;
  }
  if (are_close(claimed, truth)) return std::nullopt;
  return Difference{"", brief(claimed), brief(truth)};
}

class ClaimChecker final : public FieldSink {
 public:
  explicit ClaimChecker(const json::object& document) : document_(document) {}

  void field(std::string_view key, const json::value& value) override {
    if (const json::value* claimed = document_.if_contains(key)) {
      expect(std::string(key), *claimed, value);
    }
  }

  void list(std::string_view key, std::size_t size, const EntryMaker& entry) override {
    const json::value* claimed = document_.if_contains(key);
    if (claimed == nullptr) return;
    if (!claimed->is_array() || claimed->get_array().size() != size) {
      throw InputError(fmt::format("its {} should be a list of {}", key, size));
    }
    for (std::size_t i = 0; i < size; ++i) {
      expect(fmt::format("{}[{}]", key, i), claimed->at(i), entry(i));
    }
  }

 private:
  static void expect(const std::string& path, const json::value& claimed,
                     const json::value& truth) {
    if (const std::optional<Difference> difference = compare(claimed, truth)) {
      throw InputError(fmt::format("it gives {}{} as {}, but that is {}", path, difference->path,
                                   difference->claimed, difference->truth));
    }
  }

  const json::object& document_;
};

}  // namespace

void PlanFile::expect_claims_of(const ModelPlan& truth) const {
  ClaimChecker checker(document_.as_object());
  emit_setting(truth, checker);
  emit_choices(truth, checker);
}

}  // namespace shardwright
