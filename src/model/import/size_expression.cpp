#include "model/import/size_expression.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <vector>

#include "model/graph/tensor.h"

namespace shardwright {
namespace {

// Fractions such as 1/3 are not exact, so a sum of them may fall just short of a whole number.
constexpr double kSlack = 1e-9;
constexpr std::size_t kLongestFormula = 2000;  // It bounds the depth of the recursion.

double floored(double value) { return std::floor(value + kSlack); }
double modulo(double a, double b) { return a - b * floored(a / b); }

double apply_function(std::string name, const std::vector<double>& arguments) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (std::ranges::any_of(arguments, [](double value) { return std::isnan(value); })) return NAN;
  if (name == "min") return std::ranges::min(arguments);
  if (name == "max") return std::ranges::max(arguments);
  if (arguments.size() == 1) {
    if (name == "floor" || name == "floortoint") return floored(arguments[0]);
    if (name == "ceil" || name == "ceiling" || name == "ceiltoint") return -floored(-arguments[0]);
  } else if (arguments.size() == 2) {
    if (name == "mod" || name == "pythonmod") return modulo(arguments[0], arguments[1]);
    if (name == "floordiv") return floored(arguments[0] / arguments[1]);
    if (name == "inttruediv") return arguments[0] / arguments[1];
  }
  return NAN;
}

// Recursive descent. What is unknown or malformed is NaN, which spreads to the result.
class Formula {
 public:
  Formula(std::string_view text, const SizeLookup& look_up) : rest_(text), look_up_(look_up) {}

  double value() {
    const double result = sum();
    return rest_.empty() ? result : NAN;
  }

 private:
  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  double sum() {
    for (double result = product();;) {
      if (take("+")) {
        result += product();
      } else if (take("-")) {
        result -= product();
      } else {
        return result;
      }
    }
  }

  double product() {
    for (double result = signed_power();;) {
      if (take("*")) {
        result *= signed_power();
      } else if (take("//")) {
        result = floored(result / signed_power());
      } else if (take("/")) {
        result /= signed_power();
      } else if (take("%")) {
        result = modulo(result, signed_power());
      } else {
        return result;
      }
    }
  }

  double signed_power() {
    if (take("-")) return -signed_power();
    const double base = atom();
    if (!take("**")) return base;
    const double exponent = signed_power();
    return std::isnan(base + exponent) ? NAN : std::pow(base, exponent);
  }

  double atom() {
    if (take("(")) {
      const double result = sum();
      return take(")") ? result : NAN;
    }
    const auto is_in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.';
    };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    rest_.remove_prefix(word.size());
    if (take("(")) return call(word);
    std::int64_t number = 0;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
    const bool is_number = parsed.ec == std::errc() && parsed.ptr == word.data() + word.size();
    const std::optional<std::int64_t> size = is_number ? number : look_up_(word);
    return size ? static_cast<double>(*size) : NAN;
  }

  double call(const std::string& name) {
    std::vector<double> arguments{sum()};
    while (take(",")) arguments.push_back(sum());
    return take(")") ? apply_function(name, arguments) : NAN;
  }

  std::string_view rest_;
  const SizeLookup& look_up_;
};

}  // namespace

std::optional<std::int64_t> evaluate_size(const std::string& text, const SizeLookup& look_up) {
  if (const std::optional<std::int64_t> size = look_up(text)) return size;
  if (text.size() > kLongestFormula) return std::nullopt;
  const double value = Formula(text, look_up).value();
  const double size = std::round(value);
  if (size >= 0 && size <= static_cast<double>(kMostElements) && std::abs(value - size) < kSlack) {
    return static_cast<std::int64_t>(size);
  }
  return std::nullopt;
}

}  // namespace shardwright
