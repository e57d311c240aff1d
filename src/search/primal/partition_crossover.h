#pragma once

#include <span>
#include <vector>

#include "search/evaluated_assignment.h"

namespace shardwright {

// A connected set of changed nodes. No edge joins two pieces, so their effects add up.
struct Piece {
  struct Stretch {
    Step begin = 0;
    Step end = 0;
    Bytes bytes = 0;
  };

  WideCost cost = 0;
  std::vector<Stretch> memory;  // Disjoint, and in order.

  // Adds its memory to a profile, or takes it out again with a sign of -1.
  void add_to(Profile& profile, Bytes sign = 1) const;
  Bytes bytes_at(Step step) const;
};

// What would change if a choice took other strategies, in pieces that can be taken one by one.
// Every rank knows all pieces, and so can make the same selection.
class Difference {
 public:
  // Collective. `to` must outlive this.
  Difference(const Regions& regions, const Assignment& from, const Assignment& to);

  std::span<const Piece> pieces() const { return pieces_; }

  // `choice` has the strategies `from`.
  void apply(const std::vector<bool>& is_taken, Choice& choice) const;

 private:
  const Assignment& to_;
  std::vector<Piece> pieces_;
  std::vector<std::vector<std::uint32_t>> piece_of_;  // For each part and node that changes.
};

}  // namespace shardwright
