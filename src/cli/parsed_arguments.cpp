#include "cli/parsed_arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "io/settings/option_forms.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

namespace po = boost::program_options;

po::options_description described(const CommandPage& command) {
  po::options_description options("Options", 80, 50);
  for (const Flag& flag : command.flags) {
    const bool has_letter = flag.name == "output" || flag.name == "help" || flag.name == "quiet";
    const std::string name = has_letter ? flag.name + ',' + flag.name.front() : flag.name;
    if (flag.value.empty()) {
      options.add_options()(name.c_str(), flag.help.c_str());
    } else {
      options.add_options()(name.c_str(), po::value<std::string>()->value_name(flag.value),
                            flag.help.c_str());
    }
  }
  return options;
}

const Flag& flag_of(const CommandPage& command, const std::string& name) {
  return *std::ranges::find(command.flags, name, &Flag::name);
}

// Boost refuses a short option as another option's value, but takes a long one.
bool has_swallowed_an_option(const po::option& option) {
  return option.original_tokens.size() > 1 && option.original_tokens.back().starts_with("--");
}

}  // namespace

Arguments::Arguments(const CommandPage& command, const std::vector<std::string>& words)
    : command_(command) {
  // An abbreviation that works today could be ambiguous in a later release.
  constexpr int kStyle =
      po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::options_description options = described(command);
  std::vector<po::option> given;
  try {
    given = po::command_line_parser(words).options(options).style(kStyle).run().options;
  } catch (const po::error& error) {
    reject(error.what());
  }
  for (const po::option& option : given) {
    const std::string& name = option.string_key;
    if (has_swallowed_an_option(option)) {
      throw InputError(fmt::format(
          "{0} needs a value, but {1} follows it; write {0} {2}, or --{3}={1} if that is the value",
          option.original_tokens.front(), option.value.front(), flag_of(command, name).value,
          name));
    }
    if (has(name) && !flag_of(command, name).is_repeatable)
      reject(fmt::format("--{} is given twice", name));
    (name.empty() ? files_ : values_[name]).push_back(option.value.empty() ? "" : option.value[0]);
  }
}

void Arguments::reject(std::string_view cause) const {
  throw InputError(fmt::format("{}; see shardwright {} --help", cause, command_.name));
}

std::vector<std::string> Arguments::names() const {
  std::vector<std::string> names;
  for (const auto& option : values_) names.push_back(option.first);
  return names;
}

std::vector<std::string> Arguments::list(const std::string& option) const {
  return has(option) ? values_.at(option) : std::vector<std::string>();
}

std::optional<std::string> Arguments::text(const std::string& option) const {
  return has(option) ? std::optional(values_.at(option).at(0)) : std::nullopt;
}

std::string Arguments::required(const std::string& option) const {
  if (!has(option)) reject(fmt::format("--{} is missing", option));
  return *text(option);
}

std::optional<std::size_t> Arguments::choice(const std::string& option) const {
  if (!has(option)) return std::nullopt;
  return index_of_choice(option, flag_of(command_, option).choices, *text(option));
}

const std::vector<std::string>& Arguments::files(std::size_t least, std::size_t most) const {
  const std::size_t count = std::clamp(files_.size(), least, most);
  if (files_.size() == count) return files_;
  throw InputError(fmt::format("expected {} file{}, but got {}; write: shardwright {} {}", count,
                               count == 1 ? "" : "s", files_.size(), command_.name,
                               command_.operands));
}

std::string help_text() {
  std::string commands;
  for (const CommandPage& page : command_pages())
    commands += fmt::format("  {:12}{}\n", page.name, page.purpose);
  return fmt::format(R"(Shardwright finds how to split a neural network over a mesh of devices.

Usage:
  [mpirun -n N] shardwright COMMAND [options]
  shardwright COMMAND --help
  shardwright --version

Commands:
{}
Examples:
{}

Exit status: 0 a plan; 2 bad input or usage, or a false plan; 3 no plan;
75 saved and unfinished; 1 a fault in Shardwright.
)",
                     commands, command_page("solve").examples);
}

std::string help_text(const CommandPage& command) {
  std::ostringstream options;
  options << described(command);
  return fmt::format("{}.\n\nUsage:\n  shardwright {} {}{}[options]\n\n{}\n\n{}\nExamples:\n{}\n",
                     command.purpose, command.name, command.operands,
                     command.operands.empty() ? "" : " ", command.details, options.str(),
                     command.examples);
}

}  // namespace shardwright
