#pragma once

#include <optional>
#include <span>

#include "mindspore/options/option_values.h"

namespace shardwright {

// The problems on which an option bears.
enum class Scope : std::uint8_t { any_problem, any_model, mindspore_model };

struct Option {
  struct Range {
    std::string_view text;
    bool (*holds)(double) = nullptr;
  };
  // What else must be so for it to have an effect.
  struct Need {
    std::string_view text;
    bool (*holds)(const OptionValues&) = nullptr;
  };
  using Member =
      std::variant<bool OptionValues::*, std::int64_t OptionValues::*, double OptionValues::*>;

  std::string_view name;
  Member member;
  MindSporeOptions::Value mindspore_default;  // Of the member's type.
  Range range;
  Scope scope = Scope::any_model;
  std::string_view meaning;
  Need need = {};

  // A switch is on by default only for MindSpore's own model, unless it bears on any problem.
  MindSporeOptions::Value default_under(CostModel model) const;
};

std::span<const Option> option_table();

// Throws an InputError that offers the nearest known name.
const Option& option_named(std::string_view name);

}  // namespace shardwright
