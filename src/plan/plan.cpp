#include "plan/plan.h"

#include <set>

namespace shardwright {

std::int64_t Fusion::group_count() const {
  std::set<std::int64_t> used(groups.begin(), groups.end());
  used.erase(0);
  return std::ssize(used);
}

std::vector<AxisNames> axis_names(const Layout& layout, std::size_t rank, const Mesh& mesh) {
  std::vector<AxisNames> names(rank);
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    names[dimension] = mesh.names_of(layout.axes_of(static_cast<Layout::Role>(dimension)));
  }
  return names;
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"optimal", "feasible", "infeasible", "unknown"};
  return kNames[static_cast<std::size_t>(status)];
}

}  // namespace shardwright
