#include "cli/completion.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "cli/manual.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// This form of quoting means the same in bash, zsh and fish.
std::string single_quoted(std::string_view text) {
  return fmt::format("'{}'", boost::replace_all_copy(std::string(text), "'", R"('\'')"));
}

// Where the script offers no words, bash falls back on file names.
std::string bash_script() {
  std::string commands;
  std::string cases;
  for (const CommandPage& page : command_pages()) {
    commands += fmt::format("{} ", page.name);
    std::string names;
    for (const Flag& flag : page.flags) {
      names += fmt::format("--{} ", flag.name);
      if (flag.choices.empty()) continue;
      cases += fmt::format("    '{} --{} '*) words='{}' ;;\n", page.name, flag.name, flag.choices);
    }
    cases += fmt::format("    '{} '*' -'*) words='{}' ;;\n", page.name, names);
  }
  return fmt::format(R"(_shardwright() {{
  local words='' current=${{COMP_WORDS[COMP_CWORD]}}
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}} $current" in
{}    'completion completion '*) words='bash zsh fish' ;;
  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _shardwright shardwright
)",
                     cases, commands);
}

std::string zsh_specification(const Flag& flag) {
  std::string start =
      fmt::format("{}--{}[{}]", flag.is_repeatable ? "*" : "", flag.name, flag.help);
  if (flag.value.empty()) return start;
  if (!flag.choices.empty()) return fmt::format("{}:{}:({})", start, flag.value, flag.choices);
  return fmt::format("{}:{}:{}", start, flag.value, flag.takes_path() ? "_files" : " ");
}

std::string zsh_script() {
  std::string commands;
  std::string cases;
  for (const CommandPage& page : command_pages()) {
    commands +=
        fmt::format("\n    {}", single_quoted(fmt::format("{}:{}", page.name, page.purpose)));
    cases += fmt::format("    {}) _arguments '*:file:_files'", page.name);
    for (const Flag& flag : page.flags)
      cases += fmt::format(" \\\n      {}", single_quoted(zsh_specification(flag)));
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef shardwright
_shardwright() {{
  local -a names=({})
  if ((CURRENT == 2)); then _describe command names; return; fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _shardwright ]]; then _shardwright; else compdef _shardwright shardwright; fi
)",
                     commands, cases);
}

std::string fish_script() {
  std::string script;
  for (const CommandPage& page : command_pages()) {
    script += fmt::format("complete -c shardwright -f -n __fish_use_subcommand -a {} -d {}\n",
                          page.name, single_quoted(page.purpose));
    for (const Flag& flag : page.flags) {
      const std::string value =
          fmt::format("{} -a '{}'", flag.takes_path() ? "-r" : "-x", flag.choices);
      script += fmt::format(
          "complete -c shardwright -n '__fish_seen_subcommand_from {}' -l {} -d {} {}\n", page.name,
          flag.name, single_quoted(flag.help), flag.value.empty() ? "" : value);
    }
  }
  return script;
}

}  // namespace

std::string completion_script(std::string_view shell) {
  if (shell == "bash") return bash_script();
  if (shell == "zsh") return zsh_script();
  if (shell == "fish") return fish_script();
  throw InputError(fmt::format("there is no completion for '{}'; give bash, zsh or fish", shell));
}

}  // namespace shardwright
