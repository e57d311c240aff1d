#include "search/kernels.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "search/kernels_vector.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwright::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, kPadding>;

void add_scaled(const double* base, double scale, const double* addend, std::size_t count,
                double* out) {
  const Tag tag;
  const auto factor = hn::Set(tag, scale);
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto product = hn::Mul(factor, hn::LoadU(tag, addend + i));
    hn::StoreU(hn::Add(hn::LoadU(tag, base + i), product), tag, out + i);
  }
}

// The least offer[i] + column[i * width], for one vector of columns. Two chains hide the latency.
HWY_INLINE hn::Vec<Tag> least_over_rows(const double* offer, const double* columns,
                                        std::size_t height, std::size_t width) {
  const Tag tag;
  const auto row = [&](std::size_t i) HWY_ATTR {
    return hn::Add(hn::Set(tag, offer[i]), hn::LoadU(tag, columns + i * width));
  };
  auto even = row(height - 1);
  auto odd = even;
  for (std::size_t i = 0; i + 1 < height; i += 2) {
    even = hn::Min(even, row(i));
    odd = hn::Min(odd, row(i + 1));
  }
  return hn::Min(even, odd);
}

double send_message(const double* belief, double share, const double* incoming,
                    const double* matrix, std::size_t height, std::size_t width, double* offer,
                    double* out) {
  const Tag tag;
  const auto infinity = hn::Set(tag, kInfinity);
  for (std::size_t i = 0; i < height; i += hn::Lanes(tag)) {
    const auto whole = hn::LoadU(tag, belief + i);
    const auto part = hn::Sub(hn::Mul(hn::Set(tag, share), whole), hn::LoadU(tag, incoming + i));
    hn::StoreU(hn::IfThenElse(hn::Eq(whole, infinity), infinity, part), tag, offer + i);
  }
  auto least = infinity;
  for (std::size_t j = 0; j < width; j += hn::Lanes(tag)) {
    const auto columns = least_over_rows(offer, matrix + j, height, width);
    hn::StoreU(columns, tag, out + j);
    least = hn::Min(least, columns);
  }
  least = hn::MinOfLanes(tag, least);
  if (hn::GetLane(least) == kInfinity) return kInfinity;
  for (std::size_t j = 0; j < width; j += hn::Lanes(tag)) {
    hn::StoreU(hn::Sub(hn::LoadU(tag, out + j), least), tag, out + j);
  }
  return hn::GetLane(least);
}

void least_sums(const Rows* tables, std::size_t table_count, std::size_t width,
                std::size_t row_count, double* out) {
  const Tag tag;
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
    out[row] = hn::GetLane(hn::MinOfLanes(tag, least));
  }
}

}  // namespace

Kernels kernels() { return {hwy::TargetName(HWY_TARGET), add_scaled, send_message, least_sums}; }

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
