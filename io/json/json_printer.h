#pragma once

#include <boost/json/value.hpp>
#include <string>

namespace shardwright {

// A value on one line, for grep and diff as well as for programs. Unlike Boost's serializer, this
// puts a space after each comma and colon, and writes 0.25 rather than 2.5E-1.
std::string json_text(const boost::json::value& value);
void append_json_text(const boost::json::value& value, std::string& text);

}  // namespace shardwright
