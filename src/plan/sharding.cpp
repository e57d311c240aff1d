#include "plan/sharding.h"

namespace shardwright {

std::vector<AxisNames> axis_names(const Layout& layout, std::size_t rank, const Mesh& mesh) {
  std::vector<AxisNames> names(rank);
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    names[dimension] = mesh.names_of(layout.axes_of(static_cast<Layout::Role>(dimension)));
  }
  return names;
}

}  // namespace shardwright
