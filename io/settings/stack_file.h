#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/json/json.h"
#include "stack/stack.h"

// A stack as JSON: built in, in a file of its own, or within a plan. docs/stacks.md has the format.
namespace shardwright {

inline constexpr std::string_view kStackFormat = "shardwright-stack/1";
inline constexpr std::string_view kDefaultStack = "megatron";

// Case is ignored.
std::optional<Stack> find_built_in_stack(std::string_view name);
// For messages: "composer-fsdp, fms-fsdp, ...".
std::string built_in_stack_names();

Stack read_stack(const JsonField& document);
// The object lists every number, so that it depends on no built-in stack.
boost::json::object stack_object(const Stack& stack);

// Collective. Loads what --stack names: a built-in stack, a file's path, or a file's JSON itself.
Stack load_stack(const std::string& option, const Communicator& ranks = {});
bool names_stack_file(const std::string& option);
// A value of --stack that needs no file, and is equal for equal stacks.
std::string stack_option(const Stack& stack);

}  // namespace shardwright
