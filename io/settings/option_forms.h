#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/json/json.h"
#include "io/settings/option_rows.h"

// Converts the fields of option rows to and from words of a command line, and JSON. A bad value is
// an InputError that names the option, or its place in the JSON.
namespace shardwright {

// Takes one use of the option on a command line. The text of a flag is ignored.
void parse_option(const OptionRow& row, const std::string& text);
bool is_repeatable(const OptionRow& row);

void expect_in_range(const OptionRows& rows);

// These four see only the rows that have a key, and leave out fields that are unset.
boost::json::object options_object(const OptionRows& rows);
void read_options_object(const JsonField& object, const OptionRows& rows);
// Each option as it would be typed, such as "--dim batch=64".
std::vector<std::string> option_texts(const OptionRows& rows);
// A list for a message, such as "--mesh, --pin". Empty if all fields are unset.
std::string option_names(const OptionRows& rows);

// For the options of other commands too. The choices are separated by blanks.
std::size_t index_of_choice(std::string_view option, const std::string& choices,
                            const std::string& text);
std::int64_t whole_number_for(std::string_view option, std::string_view text);

}  // namespace shardwright
