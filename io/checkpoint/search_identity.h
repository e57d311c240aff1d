#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardwright/options.h"

namespace shardwright {

// All that the course of a search depends on. Its limits only say where it stops.
struct SearchIdentity {
  std::uint64_t input_checksum = 0;
  ProblemOptions problem;  // With the defaults filled in.
  std::uint64_t seed = 0;
  std::optional<double> epsilon;
  std::optional<double> cost_unit = {};  // Of a model. It follows from the above.
};

// The JSON of a checkpoint's attribute "options".
std::string options_json(const SearchIdentity& identity);
void read_saved_options(const std::string& text, SearchIdentity& identity);

// The options as they would be typed.
std::vector<std::string> option_texts(const SearchIdentity& identity);

}  // namespace shardwright
