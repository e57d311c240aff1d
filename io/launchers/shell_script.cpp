#include "io/launchers/shell_script.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <optional>
#include <span>

#include "io/limits.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

using Doubt = ShellWord::Doubt;

std::size_t name_length(std::string_view text) {
  return std::ranges::find_if_not(text, boost::is_alnum() || boost::is_any_of("_")) - text.begin();
}

bool is_any_word(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

void mark_conditional(std::ranges::range auto&& words) {
  for (ShellWord& word : words) {
    if (word.doubt == Doubt::none) word.doubt = Doubt::conditional;
  }
}

// Joins pieces of text into words.
class WordJoiner {
 public:
  void add(const ShellWord& piece) {
    if (!is_open_) words_.push_back({"", piece.line});
    words_.back().text += piece.text;
    words_.back().doubt = std::max(words_.back().doubt, piece.doubt);
    is_open_ = true;
  }
  void add(const ShellWords& pieces) {
    for (const ShellWord& piece : pieces) {
      if (&piece != &pieces.front()) end_word();
      add(piece);
    }
  }
  void end_word() { is_open_ = false; }
  ShellWords take() { return std::move(words_); }

 private:
  ShellWords words_;
  bool is_open_ = false;
};

class ScriptReader {
 public:
  explicit ScriptReader(std::string_view text) : rest_(text) {}

  ShellScript read() {
    while (!rest_.empty()) read_command();
    for (const auto& [name, variable] : variables_) {
      if (!variable.is_used) std::ranges::copy(variable.words, std::back_inserter(script_.unused));
    }
    std::ranges::stable_sort(script_.unused, {}, &ShellWord::line);
    return std::move(script_);
  }

 private:
  struct Variable {
    ShellWords words;
    bool is_used = false;
  };

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    line_ += std::ranges::count(taken, '\n');
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take_if(std::string_view start) {
    return rest_.starts_with(start) && !take(start.size()).empty();
  }

  bool is_at_any(std::string_view characters) const {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
  }

  void skip_blanks_and_comment() {
    while (take_if(" ") || take_if("\t") || take_if("\\\n")) continue;
    if (is_at_any("#")) take(rest_.find('\n'));
  }

  [[noreturn]] static void reject_unclosed(std::int64_t line, char opening) {
    throw InputError(fmt::format("line {}: this {} is never closed; close it", line, opening));
  }

  // Takes what lies between an opening bracket and its partner.
  std::string_view take_brackets(char opening, char closing) {
    std::int64_t depth = 0;
    for (std::size_t i = 0; i < rest_.size(); ++i) {
      depth += (rest_[i] == opening ? 1 : 0) - (rest_[i] == closing ? 1 : 0);
      if (depth == 0) return take(i + 1).substr(1, i - 1);
    }
    reject_unclosed(line_, opening);
  }

  // Variables that double each other would soon fill the memory.
  const ShellWords& use(Variable& variable) {
    constexpr std::uint64_t kMostExpandedBytes = 16 * kMostSettingsBytes;
    for (const ShellWord& word : variable.words) expanded_bytes_ += sizeof word + word.text.size();
    if (expanded_bytes_ > kMostExpandedBytes) {
      throw InputError(fmt::format(
          "line {}: the variables expand to too much text; give only the arguments", line_));
    }
    variable.is_used = true;
    return variable.words;
  }

  // The value of what follows a $, without its braces: NAME, NAME[@] or NAME:-DEFAULT.
  std::optional<ShellWords> value_of(std::string_view expression) {
    const std::size_t length = name_length(expression);
    const auto variable = variables_.find(expression.substr(0, length));
    std::string_view suffix = expression.substr(length);
    if (suffix.starts_with(':')) suffix.remove_prefix(1);
    const bool has_default = suffix.starts_with('-') || suffix.starts_with('=');
    if (!has_default && !is_any_word(suffix, {"", "[@]", "[*]"})) return std::nullopt;
    if (variable != variables_.end() && !(has_default && variable->second.words.empty())) {
      return use(variable->second);
    }
    if (!has_default || suffix.find_first_of("$`") != std::string_view::npos) return std::nullopt;
    std::vector<std::string> texts;
    ShellWords words;
    const std::string usual =
        boost::trim_copy_if(std::string(suffix.substr(1)), boost::is_any_of("\"'"));
    for (const std::string& text : boost::split(texts, usual, boost::is_space())) {
      if (!text.empty()) words.push_back({text, line_});
    }
    return words;
  }

  void read_expansion(WordJoiner& words) {
    const std::string_view start = rest_;
    const std::int64_t line = line_;
    std::optional<ShellWords> value;
    take(1);
    if (is_at_any("(")) {
      take_brackets('(', ')');
    } else {
      value = value_of(is_at_any("{") ? take_brackets('{', '}') : take(name_length(rest_)));
    }
    if (value) return words.add(*value);
    words.add({std::string(start.substr(0, start.size() - rest_.size())), line, Doubt::unexpanded});
  }

  void read_character(WordJoiner& words, bool expands) {
    if (take_if("\\\n")) return;
    if (expands && is_at_any("$")) return read_expansion(words);
    const Doubt doubt = expands && is_at_any("`") ? Doubt::unexpanded : Doubt::none;
    if (expands) take_if("\\");
    if (is_at_any(" \t\n")) {
      take(1);
      return words.end_word();
    }
    if (!rest_.empty()) words.add({std::string(take(1)), line_, doubt});
  }

  void read_quoted(WordJoiner& words) {
    const std::int64_t line = line_;
    const std::string_view quote = take(1);
    while (!take_if(quote)) {
      if (rest_.empty()) reject_unclosed(line, quote.front());
      read_character(words, quote == "\"");
    }
  }

  // Reads up to one of `ends` that is not quoted.
  ShellWords read_words(std::string_view ends = " \t\n;") {
    WordJoiner words;
    while (!rest_.empty() && !is_at_any(ends)) {
      is_at_any("\"'") ? read_quoted(words) : read_character(words, true);
    }
    return words.take();
  }

  ShellWords read_array() {
    const std::int64_t line = line_;
    ShellWords words;
    while (skip_blanks_and_comment(), !take_if(")")) {
      if (rest_.empty()) reject_unclosed(line, '(');
      if (!take_if("\n")) std::ranges::move(read_words(" \t\n)"), std::back_inserter(words));
    }
    return words;
  }

  // Under a condition, only the words that the variable keeps in any case are certain.
  static void assign_conditionally(ShellWords words, Variable& variable) {
    ShellWords& old = variable.words;
    const auto [first_old, first_new] =
        std::ranges::mismatch(old, words, {}, &ShellWord::text, &ShellWord::text);
    const auto kept = first_old - old.begin();
    old.insert(old.end(), first_new, words.end());
    mark_conditional(std::span(old).subspan(static_cast<std::size_t>(kept)));
  }

  bool read_assignment(bool is_conditional) {
    const std::size_t length = name_length(rest_);
    const bool appends = rest_.substr(length).starts_with("+=");
    if (length == 0 || !(appends || rest_.substr(length).starts_with('='))) return false;
    const std::string name(take(length + (appends ? 2 : 1)).substr(0, length));
    ShellWords words = take_if("(") ? read_array() : read_words();
    Variable& variable = variables_[name];
    if (appends) words.insert(words.begin(), use(variable).cbegin(), variable.words.cend());
    variable.is_used = false;
    if (is_conditional) {
      assign_conditionally(std::move(words), variable);
    } else {
      variable.words = std::move(words);
    }
    return true;
  }

  // Whether a command may still follow this word, as it does `then` or a pattern of `case`.
  bool read_keyword(std::string_view word) {
    if (is_any_word(word, {"if", "case", "for", "while", "until"})) ++open_conditions_;
    if (is_any_word(word, {"fi", "esac", "done"}) && open_conditions_ > 0) --open_conditions_;
    return is_any_word(
               word, {"then", "else", "do", "{", "export", "local", "readonly", "declare", "-a"}) ||
           word.ends_with(')');
  }

  void read_command() {
    ShellWords command;
    bool may_assign = true;
    bool is_guarded = false;  // As in: [ -z "$TP" ] && TP=4
    while (skip_blanks_and_comment(), !rest_.empty() && !take_if("\n") && !take_if(";")) {
      if (take_if("&&") || take_if("||")) {
        may_assign = is_guarded = true;
      } else if (!may_assign || !read_assignment(is_guarded || open_conditions_ > 0)) {
        const ShellWords words = read_words();
        may_assign = may_assign && words.size() == 1 && read_keyword(words.front().text);
        if (!may_assign) std::ranges::copy(words, std::back_inserter(command));
      }
    }
    if (open_conditions_ > 0) mark_conditional(command);
    if (!command.empty()) script_.commands.push_back(std::move(command));
  }

  std::string_view rest_;
  std::int64_t line_ = 1;
  std::int64_t open_conditions_ = 0;
  std::uint64_t expanded_bytes_ = 0;
  std::map<std::string, Variable, std::less<>> variables_;
  ShellScript script_;
};

}  // namespace

ShellScript read_shell_script(std::string_view text) {
  std::string lines = boost::replace_all_copy(std::string(text), "\r\n", "\n");
  std::ranges::replace(lines, '\r', '\n');
  return ScriptReader(lines).read();
}

}  // namespace shardwright
