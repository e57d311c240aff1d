#pragma once

#include "model/graph/call.h"
#include "model/graph/rule.h"

// Building blocks that the rules of several families of operators share.
namespace shardwright::rules {

inline constexpr std::size_t kFirstSpatial = 2;  // After the batch and the channels.

inline std::ptrdiff_t offset(std::size_t index) { return static_cast<std::ptrdiff_t>(index); }

// The output has the shape of input 0, and all its factors.
Rule like_first_input(const Call& call);
// Like like_first_input(), but `axes` cannot be split.
Rule along_axes(const Call& call, const Integers& axes);
// The rule for an operator that reads nothing, so that every device can make its own piece.
Rule generated(const Shape& shape);

// Adds the inputs that the rule has not covered yet, as broadcast to `full`, which must not be one
// of its inputs.
void broadcast_other_inputs(const Call& call, const Rule::Operand& full, Rule& rule);
// The operand for an input that may be absent. Its first dimensions are `dimensions` wherever the
// sizes agree, and the others are whole.
Rule::Operand leading(const Call& call, std::size_t input, const Rule::Operand& dimensions,
                      Rule& rule);
// For an operator that does not end in a sum: keeps whole all that its first output lacks.
void forbid_partial_sums(Rule& rule);
// Makes an axis of input 0 whole, and gives it this size in output 0.
void resize_axis(Rule& rule, std::size_t axis, std::int64_t size);
Rule::Operand with_whole_sizes(Rule& rule, Rule::Operand leading, const Shape& sizes);
// One dimension with the factors of all `parts`, major first. Throws an InputError if their product
// is too large.
Rule::Dimension joined(const Rule& rule, std::initializer_list<Rule::Dimension> parts);

// The sizes after the batch and the channels. Throws an InputError if there are none.
Shape spatial_part(const Shape& shape);
// Throws an InputError with this complaint unless the shapes match.
void expect_shapes(bool match, std::string_view complaint);

}  // namespace shardwright::rules
