#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwright/options.h"

namespace shardwright {

// Everything that decides the course of a search. Time limit, rounds and gap are not part of it,
// since they only say where the search stops.
struct SearchIdentity {
  std::uint64_t input_checksum = 0;
  ProblemOptions problem;  // With the defaults filled in.
  std::uint64_t seed = 0;
  std::optional<double> epsilon;
  std::optional<double> cost_unit = {};  // For a model. It follows from the fields above.
};

// The JSON of a checkpoint's attribute "options".
std::string options_json(const SearchIdentity& identity);
void read_saved_options(const std::string& text, SearchIdentity& identity);

// The options as they would be typed. Two searches of one input are the same if these are.
std::vector<std::string> option_texts(const SearchIdentity& identity);

}  // namespace shardwright
