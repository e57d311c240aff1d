#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace shardwright {

// The scores of attention that count. Query i reads key j if `lowest <= j - i <= highest`.
struct ScoreBand {
  double queries = 1;
  double keys = 1;
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
  double chunk = 0;  // If not 0, each piece of this length is causal and reads no other piece.

  static double triangle(double side) { return side > 0 ? side * (side + 1) / 2 : 0; }

  double pair_count() const {
    if (chunk == 0) return pairs_up_to(highest) - pairs_up_to(lowest - 1);
    return std::floor(queries / chunk) * triangle(chunk) + triangle(std::fmod(queries, chunk));
  }

  // The pairs with j - i <= diagonal: a triangle, less its corners that lie outside the scores.
  double pairs_up_to(double diagonal) const {
    diagonal = std::clamp(diagonal, -queries, keys);
    return triangle(queries + diagonal) - triangle(diagonal) - triangle(queries + diagonal - keys);
  }

  // Query i has the position of key `offset + i`, and reads so many keys before and after that.
  // As in ONNX, a negative number sets no limit.
  void narrow(double offset, std::int64_t before, std::int64_t after) {
    if (before >= 0) lowest = std::max(lowest, offset - static_cast<double>(before));
    if (after >= 0) highest = std::min(highest, offset + static_cast<double>(after));
  }

  // The number of keys before the first query's, if the last query is at the last key.
  double earlier_keys() const { return std::max(keys - queries, 0.0); }
};

}  // namespace shardwright
