#include "search/simd/kernels.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "search/simd/kernels_vector.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwright::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kPadding>;

// The minimum of all lanes, in every lane. If all are infinite, Highway's emulated vectors would
// return a finite number, so that case is handled apart.
template <class AnyTag>
HWY_INLINE hn::Vec<AnyTag> least_lane(AnyTag tag, hn::Vec<AnyTag> values) {
#if HWY_TARGET == HWY_EMU128
  if (hn::AllTrue(tag, hn::Eq(values, hn::Set(tag, kInfinity)))) return values;
#endif
  return hn::MinOfLanes(tag, values);
}

void add_scaled(const float* base, float scale, const float* addend, std::size_t count,
                float* out) {
  const Tag tag;
  const auto factor = hn::Set(tag, scale);
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto product = hn::Mul(factor, hn::LoadU(tag, addend + i));
    hn::StoreU(hn::Add(hn::LoadU(tag, base + i), product), tag, out + i);
  }
}

void add_messages(const float* own, const float* messages, std::span<const Slot> slots,
                  std::size_t count, float* out) {
  const Tag tag;
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    auto sum = hn::LoadU(tag, own + i);
    for (const Slot slot : slots)
      sum = hn::Add(sum, hn::LoadU(tag, messages + slot * kPadding + i));
    hn::StoreU(sum, tag, out + i);
  }
}

HWY_INLINE hn::Vec<Tag> offered_row(const float* offer, Matrix matrix, std::size_t row,
                                    std::size_t column) {
  return hn::Add(hn::Set(Tag(), offer[row]),
                 hn::LoadU(Tag(), matrix.values + row * matrix.width + column));
}

// The minimum over i of offer[i] + matrix[i][j], for a matrix whose rows fit in one vector. Two
// independent chains of minima hide the instruction's latency.
HWY_INLINE hn::Vec<Tag> least_of_narrow(const float* offer, Matrix matrix) {
  auto even = offered_row(offer, matrix, matrix.height - 1, 0);
  auto odd = even;
  for (std::size_t i = 0; i + 1 < matrix.height; i += 2) {
    even = hn::Min(even, offered_row(offer, matrix, i, 0));
    odd = hn::Min(odd, offered_row(offer, matrix, i + 1, 0));
  }
  return hn::Min(even, odd);
}

// The same minima for a matrix of any width. It is read from front to back, which is the order in
// which memory delivers it fastest.
void least_of_wide(const float* offer, Matrix matrix, float* out) {
  const Tag tag;
  const std::size_t last_row = matrix.height - 1;
  for (std::size_t i = 0; i <= last_row; i += 4) {
    for (std::size_t j = 0; j < matrix.width; j += hn::Lanes(tag)) {
      const auto row = [&](std::size_t ahead) HWY_ATTR {
        return offered_row(offer, matrix, std::min(i + ahead, last_row), j);
      };
      const auto least = hn::Min(hn::Min(row(0), row(1)), hn::Min(row(2), row(3)));
      hn::StoreU(i == 0 ? least : hn::Min(least, hn::LoadU(tag, out + j)), tag, out + j);
    }
  }
}

float send_message(const float* belief, float share, const float* incoming, Matrix matrix,
                   float* offer, float* out) {
  const Tag tag;
  const std::size_t lanes = hn::Lanes(tag);
  const auto infinity = hn::Set(tag, kInfinity);
  for (std::size_t i = 0; i < matrix.height; i += lanes) {
    const auto whole = hn::LoadU(tag, belief + i);
    const auto part = hn::Sub(hn::Mul(hn::Set(tag, share), whole), hn::LoadU(tag, incoming + i));
    hn::StoreU(hn::IfThenElse(hn::Eq(whole, infinity), infinity, part), tag, offer + i);
  }
  // The last vector of columns, which is often the only one, stays in a register.
  const std::size_t last = (matrix.width - 1) / lanes * lanes;
  if (last > 0) least_of_wide(offer, matrix, out);
  const auto tail = hn::IfThenElse(
      hn::FirstN(tag, matrix.width - last),
      last > 0 ? hn::LoadU(tag, out + last) : least_of_narrow(offer, matrix), infinity);
  auto least = tail;
  for (std::size_t j = 0; j < last; j += lanes) least = hn::Min(least, hn::LoadU(tag, out + j));
  least = least_lane(tag, least);
  const auto offset = hn::IfThenZeroElse(hn::Eq(least, infinity), least);
  for (std::size_t j = 0; j < last; j += lanes) {
    hn::StoreU(hn::Sub(hn::LoadU(tag, out + j), offset), tag, out + j);
  }
  hn::StoreU(hn::Sub(tail, offset), tag, out + last);
  return hn::GetLane(least);
}

void soften_message(const float* offer, Matrix matrix, std::span<const std::uint32_t> rows,
                    float shift, float temperature, float* out) {
  const Tag tag;
  const hn::RebindToSigned<Tag> integers;
  const auto bits_per_cost = hn::Set(tag, kBitsPerEfold / temperature);
  const auto cost_per_bit = hn::Set(tag, temperature / kBitsPerEfold);
  const auto bits_of_one = hn::Set(tag, kBitsOfOne);
  for (std::size_t j = 0; j < matrix.width; j += hn::Lanes(tag)) {
    const auto message = hn::LoadU(tag, out + j);
    const auto least = hn::Min(hn::Add(message, hn::Set(tag, shift)),
                               hn::Set(tag, std::numeric_limits<float>::max()));
    auto sum = hn::Zero(tag);
    for (const std::size_t i : rows) {
      const auto rise = hn::Sub(offered_row(offer, matrix, i, j), least);
      const auto bits = hn::Max(hn::Sub(bits_of_one, hn::Mul(rise, bits_per_cost)),
                                hn::Set(tag, kBitsOfNegligible));
      sum = hn::Add(sum, hn::BitCast(tag, hn::ConvertTo(integers, hn::Min(bits, bits_of_one))));
    }
    const auto bits = hn::ConvertTo(tag, hn::BitCast(integers, hn::Max(sum, hn::Set(tag, 1))));
    hn::StoreU(hn::Sub(message, hn::Mul(hn::Sub(bits, bits_of_one), cost_per_bit)), tag, out + j);
  }
}

void extrapolate(float momentum, std::size_t count, float* former, float* values) {
  const Tag tag;
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, values + i);
    const auto change = hn::Sub(value, hn::LoadU(tag, former + i));
    const auto pushed = hn::Add(value, hn::Mul(hn::Set(tag, momentum), change));
    const auto is_finite = hn::Lt(hn::Abs(change), hn::Set(tag, kInfinity));
    hn::StoreU(value, tag, former + i);
    hn::StoreU(hn::IfThenElse(is_finite, pushed, value), tag, values + i);
  }
}

void least_sums(const Rows* tables, std::size_t table_count, std::size_t width,
                std::size_t row_count, double* out) {
  const hn::CappedTag<double, kPadding / 2> tag;
  const std::size_t last = (width - 1) / hn::Lanes(tag) * hn::Lanes(tag);
  const auto in_row = hn::FirstN(tag, width - last);
  const auto sum_at = [&](std::size_t row, std::size_t i) HWY_ATTR {
    auto sum = hn::Zero(tag);
    for (std::size_t t = 0; t < table_count; ++t) {
      sum = hn::Add(sum, hn::LoadU(tag, tables[t].first + row * tables[t].stride + i));
    }
    return sum;
  };
  for (std::size_t row = 0; row < row_count; ++row) {
    auto least = hn::IfThenElse(in_row, sum_at(row, last), hn::Set(tag, kInfinity));
    for (std::size_t i = 0; i < last; i += hn::Lanes(tag)) least = hn::Min(least, sum_at(row, i));
    out[row] = hn::GetLane(least_lane(tag, least));
  }
}

}  // namespace

Kernels kernels() {
  return {hwy::TargetName(HWY_TARGET),
          add_scaled,
          add_messages,
          send_message,
          soften_message,
          extrapolate,
          least_sums};
}

}  // namespace shardwright::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwright {

HWY_EXPORT(kernels);

const Kernels& best_kernels() {
  static const Kernels best = HWY_DYNAMIC_DISPATCH(kernels)();
  return best;
}

std::vector<Kernels> vector_kernels() {
  std::vector<Kernels> all;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    all.push_back(HWY_DYNAMIC_DISPATCH(kernels)());
  }
  hwy::SetSupportedTargetsForTest(0);
  return all;
}

}  // namespace shardwright
#endif
