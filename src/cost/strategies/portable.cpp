#include "cost/strategies/portable.h"

#include <fmt/format.h>

#include "shardwright/error.h"

namespace shardwright {
namespace {

bool is_portable(const Operand& operand, const Layout& layout, const Mesh& mesh) {
  Layout::Role next = 0;
  for (const std::size_t count : operand.part_counts) {
    std::vector<SplitPart> parts;
    for (; parts.size() < count; ++next) {
      parts.push_back({operand.view[next], layout.axes_of(next)});
    }
    if (!merge_parts(parts, mesh)) return false;
  }
  return is_even(operand.view, layout, mesh);
}

bool is_portable(const NodeKind& kind, const Candidate& candidate, const Mesh& mesh) {
  for (std::size_t i = 0; i < kind.operands.size(); ++i) {
    if (!is_portable(kind.operands[i], candidate.ports[i].value, mesh)) return false;
  }
  return kind.role != NodeRole::parameter ||
         candidate.ports[0].gradient.axes_of(Layout::kPartial) == 0;
}

}  // namespace

void keep_portable(const NodeKind& kind, const Mesh& mesh, std::vector<Candidate>& candidates) {
  const auto dropped = std::erase_if(
      candidates, [&](const Candidate& one) { return !is_portable(kind, one, mesh); });
  if (dropped == 0 || !candidates.empty()) return;
  throw InputError(
      fmt::format("a --pin or a --set leaves a tensor of shape {} only layouts that are not "
                  "portable on the mesh {}; cut it evenly, or leave out --portable",
                  to_string(kind.operands.back().view), mesh.to_string()));
}

}  // namespace shardwright
