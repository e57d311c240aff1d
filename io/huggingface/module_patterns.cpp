#include "io/huggingface/module_patterns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
// Unlike the standard library's, it gives up on an expression that backtracks without end.
#include <boost/regex.hpp>

#include "shardwright/error.h"

namespace shardwright {
namespace {

constexpr std::string_view kRegexMark = "re:";
constexpr std::string_view kSpecialInRegex = "\\^$|?+()[{";

std::string expression_for(const std::string& entry) {
  if (entry.starts_with(kRegexMark)) return fmt::format("(?:{})", entry.substr(kRegexMark.size()));
  const bool is_glob = entry.find_first_of(kSpecialInRegex) == std::string::npos;
  return fmt::format("(?:{})(?:\\.|$)",
                     is_glob ? boost::replace_all_copy(entry, "*", ".*") : entry);
}

[[noreturn]] void reject_expression() {
  throw InputError("a regular expression in it is faulty, or too slow to match");
}

}  // namespace

struct ModulePatterns::Expression {
  boost::regex regex;
};

ModulePatterns::ModulePatterns(const std::vector<std::string>& entries) {
  std::vector<std::string> expressions;
  for (const std::string& entry : entries) {
    if (entry.starts_with(kRegexMark) || entry.find('*') != std::string::npos ||
        entry.find_first_of(kSpecialInRegex) != std::string::npos) {
      expressions.push_back(expression_for(entry));
    } else {
      parts_.insert(entry.ends_with('.') ? entry.substr(0, entry.size() - 1) : entry);
    }
  }
  if (expressions.empty()) return;
  try {
    const boost::regex regex(fmt::to_string(fmt::join(expressions, "|")));
    expression_ = std::make_shared<const Expression>(Expression{regex});
  } catch (const std::runtime_error&) {
    reject_expression();
  }
}

bool ModulePatterns::matches(const std::string& path) const {
  for (std::size_t begin = 0; begin < path.size(); ++begin) {
    if (begin > 0 && path[begin - 1] != '.') continue;
    for (std::size_t end = begin + 1; end <= path.size(); ++end) {
      const bool ends_part = end == path.size() || path[end] == '.';
      if (ends_part && parts_.contains(path.substr(begin, end - begin))) return true;
    }
  }
  try {
    return expression_ && boost::regex_search(path, expression_->regex, boost::match_continuous);
  } catch (const std::runtime_error&) {
    reject_expression();
  }
}

}  // namespace shardwright
