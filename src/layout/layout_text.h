#pragma once

#include <string>
#include <vector>

#include "layout/mesh.h"

// Layouts as users write them: "data+model,_". Malformed text throws an InputError.
namespace shardwright {

// The items of a list, trimmed. Brackets around the list are ignored.
std::vector<std::string> split_list(const std::string& text, const char* separators);

// `taken` collects the axes that the layout has used so far. Axes of size 1 are dropped.
AxisSet parse_axes(const std::string& text, const Mesh& mesh, AxisSet& taken, bool is_ordered);
std::vector<AxisSet> parse_dimensions(const std::string& text, const Mesh& mesh, AxisSet& taken);

// A scalar's layout is written "_".
inline bool suits_rank(const std::vector<AxisSet>& dimensions, std::size_t rank) {
  return dimensions.size() == rank || (rank == 0 && dimensions == std::vector<AxisSet>{0});
}

}  // namespace shardwright
