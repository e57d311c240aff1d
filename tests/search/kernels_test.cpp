#include "search/simd/kernels.h"

#include <gmock/gmock.h>

#include <array>

#include "search/bound/round_down.h"
#include "search/random.h"
#include "support/repetitions.h"

namespace shardwright {
namespace {

// Random values, padded so that the kernels may read past the end.
template <class Real>
std::vector<Real> random_values(std::size_t count, double chance_of_infinity, Random& random) {
  std::vector<Real> values(padded(count) + kPadding);
  for (Real& value : values) {
    value = random.chance(chance_of_infinity) ? kInfinity
                                              : static_cast<Real>(1e9 * random.uniform() - 1e3);
  }
  return values;
}

// All that the kernels compute from one seed's inputs.
std::vector<double> results_of(const Kernels& kernels, std::uint64_t seed) {
  Random random(seed);
  const auto height = static_cast<std::uint32_t>(1 + random.below(70));
  const auto width = static_cast<std::uint32_t>(1 + random.below(70));
  const auto belief = random_values<float>(height, seed % 10 == 0 ? 1 : 0.2, random);
  const auto incoming = random_values<float>(height + 3 * kPadding, 0, random);
  const auto matrix = random_values<float>(std::size_t{height} * width, 0.3, random);
  const auto table = random_values<double>(std::size_t{height} * width, 0.3, random);

  std::vector<double> results(height);
  const std::size_t row_length = 1 + random.below(width);
  const std::array<Rows, 3> tables{
      {{table.data(), row_length}, {table.data(), 0}, {table.data(), width}}};
  kernels.least_sums(tables.data(), 1 + seed % 3, row_length, height, results.data());

  Floats out(padded(std::max(height, width)));
  const auto keep = [&](std::size_t count) {
    std::copy_n(out.begin(), count, std::back_inserter(results));
  };
  kernels.add_scaled(belief.data(), 0.37F, incoming.data(), height, out.data());
  keep(height);
  const std::array<Slot, 3> slots{2, 0, 3};
  kernels.add_messages(belief.data(), incoming.data(), std::span(slots).first(seed % 4), height,
                       out.data());
  keep(height);
  Floats offer(padded(height));
  const float shift =
      kernels.send_message(belief.data(), 1.0F / 3, incoming.data(), {matrix.data(), height, width},
                           offer.data(), out.data());
  results.push_back(shift);
  keep(width);
  std::vector<std::uint32_t> rows;
  for (std::uint32_t row = 0; row < height; ++row) {
    if (random.chance(0.5)) rows.push_back(row);
  }
  kernels.soften_message(offer.data(), {matrix.data(), height, width}, rows, shift,
                         static_cast<float>(random.log_uniform(1e-3, 1e9)), out.data());
  keep(width);
  auto former = random_values<float>(width, 0.2, random);
  kernels.extrapolate(0.8F, width, former.data(), out.data());
  keep(width);
  std::copy_n(former.begin(), width, std::back_inserter(results));
  return results;
}

TEST(Kernels, ScalarMessageMatchesAWorkedExample) {
  const Floats belief{4, 8, kInfinity};
  const Floats incoming{1, 0, kInfinity};
  const Floats matrix{10, 2, kInfinity, 1, kInfinity, kInfinity, 0, 0, 0};
  Floats offer(3);
  Floats out(3);
  // The offers are 1 and 4, so the columns' minima are 5 and 3.
  EXPECT_EQ(scalar_kernels().send_message(belief.data(), 0.5, incoming.data(),
                                          {matrix.data(), 3, 3}, offer.data(), out.data()),
            3);
  EXPECT_THAT(out, testing::ElementsAre(2, 0, kInfinity));
}

TEST(Kernels, SoftMessageIsNearTheLogarithmOfASumOfExponentials) {
  constexpr std::uint32_t kSize = 5;
  constexpr float kTemperature = 3e8;
  const std::array<std::uint32_t, kSize> rows{0, 1, 2, 3, 4};
  const Floats incoming(kSize);
  Random random(1);
  for (int i = 0; i < 100; ++i) {
    const auto belief = random_values<float>(kSize, 0, random);
    const auto costs = random_values<float>(std::size_t{kSize} * kSize, 0.5, random);
    const Matrix matrix{costs.data(), kSize, kSize};
    Floats offer(kSize);
    Floats out(kSize);
    const Kernels kernels = scalar_kernels();
    const float shift =
        kernels.send_message(belief.data(), 1, incoming.data(), matrix, offer.data(), out.data());
    kernels.soften_message(offer.data(), matrix, rows, shift, kTemperature, out.data());
    for (std::size_t j = 0; j < kSize; ++j) {
      double sum = 0;
      for (const std::size_t row : rows) {
        sum += std::exp(-(belief[row] + costs[row * kSize + j]) / kTemperature);
      }
      ASSERT_EQ(out[j] == kInfinity, sum == 0);
      if (sum == 0) continue;
      ASSERT_NEAR((out[j] + shift) / kTemperature, -std::log(sum), 0.07);
    }
  }
}

TEST(Kernels, EveryInstructionSetEqualsTheScalarFormExactly) {
  const std::vector<Kernels> all = vector_kernels();
  ASSERT_FALSE(all.empty());
  EXPECT_STREQ(all.front().name, best_kernels().name);
  const std::uint64_t cases = case_count(1000);
  for (const Kernels& kernels : all) {
    for (std::uint64_t seed = 0; seed < cases; ++seed) {
      SCOPED_TRACE(testing::Message() << kernels.name << ", seed " << seed);
      ASSERT_EQ(results_of(kernels, seed), results_of(scalar_kernels(), seed));
      ASSERT_EQ(rounded_down([&] { return results_of(kernels, seed); }),
                rounded_down([&] { return results_of(scalar_kernels(), seed); }));
    }
  }
}

TEST(PortableMath, AgreesWithTheLibrary) {
  Random random(1);
  for (int i = 0; i < 1000; ++i) {
    const double x = 120 * random.uniform() - 60;
    ASSERT_NEAR(portable::exp(x) / std::exp(x), 1, 1e-10);
    ASSERT_NEAR(portable::log(std::exp(x)), x, 1e-10);
  }
  EXPECT_EQ(portable::exp(0), 1);
}

}  // namespace
}  // namespace shardwright
