#pragma once

#include <string>
#include <string_view>

#include "shardwright/options.h"

// Some of MindSpore's options are aliases: other names for --memory, --phase and --epsilon.
namespace shardwright {

// Moves each alias that was given into the field that it stands for. Throws an InputError if that
// field has another value already.
void translate_aliases(ProblemOptions& problem, SearchOptions& search);

// Unsets the aliases of an option such as "memory", so that the option overrides a --config file.
void reset_aliases_of(std::string_view option, MindSporeOptions& options);

// The options that change a problem: no aliases, and none that has its default value.
MindSporeOptions defining_options(const ProblemOptions& problem);

// For text that uses MindSpore's names: its options, with the aliases of the fields that are set.
MindSporeOptions with_aliases(const ProblemOptions& problem, const SearchOptions& search = {});

// What `shardwright options` prints.
std::string list_options(ProblemOptions problem, SearchOptions search);

}  // namespace shardwright
