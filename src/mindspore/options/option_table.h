#pragma once

#include <optional>
#include <span>

#include "mindspore/options/option_values.h"

namespace shardwright {

// The problems that an option applies to.
enum class Scope : std::uint8_t { any_problem, any_model, mindspore_model };

struct Option {
  struct Range {
    std::string_view text;
    bool (*holds)(double) = nullptr;
  };
  // A condition on the other options, without which this one has no effect.
  struct Need {
    std::string_view text;
    bool (*holds)(const OptionValues&) = nullptr;
  };
  using Member =
      std::variant<bool OptionValues::*, std::int64_t OptionValues::*, double OptionValues::*>;

  std::string_view name;
  Member member;
  MindSporeOptions::Value mindspore_default;  // It has the type of `member`.
  Range range;
  Scope scope = Scope::any_model;
  std::string_view meaning;
  Need need = {};

  // The default under a cost model. Outside MindSpore's model a switch is off by default, unless
  // its scope is `any_problem`.
  MindSporeOptions::Value default_under(CostModel model) const;
};

std::span<const Option> option_table();

// Throws an InputError that offers the nearest known name.
const Option& option_named(std::string_view name);

}  // namespace shardwright
