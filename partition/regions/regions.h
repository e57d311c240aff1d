#pragma once

#include <tbb/parallel_for.h>

#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "partition/mpi/communicator.h"
#include "partition/regions/cut.h"
#include "problem/source.h"

namespace shardwright {

// One part of a partitioned problem: a region, or the separators. A region's nodes are its
// interior, followed by its boundary: copies of the separators that the interior touches. The costs
// and memory of the parts add up to those of the whole problem.
struct RegionProblem {
  RegionId id = kSeparator;
  Problem problem;
  // For each boundary node, the separator that it copies. The separators' part is all boundary.
  std::vector<NodeId> boundary;

  NodeId interior_count() const {
    return problem.node_count() - static_cast<NodeId>(boundary.size());
  }
  static auto fields(auto& self) { return std::tie(self.id, self.problem, self.boundary); }
};

// A strategy for each node of each part on this rank. Copies agree with their separator.
using Assignment = std::vector<std::vector<Strategy>>;

// A problem cut into regions and spread over the ranks. A rank holds the regions that it owns, and
// then one more part, which all ranks hold: the separators and the edges between them. In a region,
// every edge has an end in the interior. An `index` counts the parts on this rank, while a RegionId
// counts the regions of all ranks.
class Regions {
 public:
  // Collective. Each rank builds only the parts that it holds. Without `region_count`, the
  // problem's size decides. With a single region, every rank holds the whole problem, and
  // communicator() is that rank alone.
  Regions(const ProblemSource& source, std::optional<RegionId> region_count,
          const Communicator& communicator);

  const Communicator& communicator() const { return communicator_; }
  RegionId region_count() const { return region_count_; }
  // The time spent on choosing the regions, before their tables were built.
  double cutting_seconds() const { return cutting_seconds_; }
  std::size_t owned_count() const { return parts_.size() - 1; }
  std::size_t separator_index() const { return owned_count(); }

  // A caller may simplify a part's problem, as long as its boundary stays as it is.
  std::span<RegionProblem> parts() { return parts_; }
  std::span<const RegionProblem> parts() const { return parts_; }
  const RegionProblem& separators() const { return parts_.back(); }

  // These two call `work(index)` in parallel, for the owned regions or for all parts on this rank.
  // Parts are large and uneven, so each is a task of its own.
  void for_each_owned(const auto& work) const {
    tbb::parallel_for(std::size_t{0}, owned_count(), work, tbb::simple_partitioner());
  }
  void for_each_part(const auto& work) const {
    tbb::parallel_for(std::size_t{0}, parts_.size(), work, tbb::simple_partitioner());
  }

  // Collective. The results of `work(index)` for the regions of all ranks, in order of region.
  auto gather(const auto& work) const {
    std::vector<std::invoke_result_t<decltype(work), std::size_t>> mine(owned_count());
    for_each_owned([&](std::size_t index) { mine[index] = work(index); });
    return communicator_.all_gather(std::move(mine));
  }

  // The boundary of any region, owned or not.
  std::span<const NodeId> boundary_of(RegionId region) const { return boundaries_[region]; }

  // `values[part][node]` holds a value for each node. This copies the separators' values to the
  // boundary of one owned region.
  void copy_boundary(std::size_t index, auto& values) const {
    NodeId node = parts_[index].interior_count();
    for (const NodeId separator : parts_[index].boundary) {
      values[index][node++] = values.back()[separator];
    }
  }

  // Collective. All parts as one problem: the separators, then each region's interior.
  Problem assemble() const;
  // Collective. Spreads strategies for the assembled problem over the parts.
  Assignment distribute(std::span<const Strategy> assembled) const;
  // Collective. Turns strategies for the parts, as they were built, into those of the source.
  std::vector<Strategy> collect(const Assignment& assignment) const;

 private:
  Communicator communicator_;
  RegionId region_count_ = 0;
  double cutting_seconds_ = 0;
  std::vector<RegionId> region_of_;  // The region of each node of the source.
  std::vector<NodeId> order_;  // The source's nodes, in the order that they have within the parts.
  std::vector<std::vector<NodeId>> boundaries_;
  std::vector<RegionProblem> parts_;
};

}  // namespace shardwright
