#pragma once

#include <span>
#include <string_view>

#include "model/graph/call.h"
#include "model/graph/rule.h"

// Finds causal masks, by following what lies above the diagonal through the operators that build
// them. Attention under such a mask can skip half its work.
namespace shardwright {

// Whether the last two dimensions are equal, and longer than 1.
bool is_square(const Shape& shape);
// Whether a mask might hold `shown` on its diagonal and `hidden` above it: 1 and 0, 0 and 1, or 0
// and a number so negative that a softmax makes it 0.
bool are_mask_values(double shown, double hidden);

Pattern pattern_of_values(const Shape& shape, std::span<const double> values);
// Sets the pattern of a tensor whose values are known.
void note_pattern_of_values(Tensor& tensor);
// The pattern of the first output, for a call that its rule has accepted.
Pattern pattern_of_result(std::string_view type_name, const Call& call, const Rule& rule);

bool hides_later_keys(const Tensor& tensor);

}  // namespace shardwright
