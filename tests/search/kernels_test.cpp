#include "search/kernels.h"

#include <gmock/gmock.h>

#include <array>

#include "search/random.h"
#include "search/round_down.h"

namespace shardwright {
namespace {

Values random_values(std::size_t count, double chance_of_infinity, Random& random) {
  Values values(count);
  for (double& value : values) {
    value = random.chance(chance_of_infinity) ? kInfinity : 1e9 * random.uniform() - 1e3;
  }
  return values;
}

// All that the kernels compute from one seed's inputs.
Values results_of(const Kernels& kernels, std::uint64_t seed) {
  Random random(seed);
  const std::size_t height = 1 + random.below(40);
  const std::size_t width = padded(1 + random.below(40));
  const Values belief = random_values(padded(height), seed % 10 == 0 ? 1 : 0.2, random);
  const Values incoming = random_values(padded(height), 0, random);
  const Values matrix = random_values(height * width + kPadding, 0.3, random);

  Values results(padded(height) + width + height);
  kernels.add_scaled(belief.data(), 0.37, incoming.data(), padded(height), results.data());
  Values offer(padded(height));
  const double least = kernels.send_message(belief.data(), 1.0 / 3, incoming.data(), matrix.data(),
                                            height, width, offer.data(), &results[padded(height)]);
  const std::size_t row_length = 1 + random.below(width);
  const std::array<Rows, 3> tables{
      {{matrix.data(), row_length}, {matrix.data(), 0}, {matrix.data(), width}}};
  kernels.least_sums(tables.data(), 1 + seed % 3, row_length, height,
                     &results[padded(height) + width]);
  results.push_back(least);
  return results;
}

TEST(Kernels, ScalarMessageMatchesAWorkedExample) {
  const Values belief{4, 8, kInfinity};
  const Values incoming{1, 0, kInfinity};
  Values matrix(3 * kPadding, kInfinity);
  matrix[0] = 10;
  matrix[1] = 2;
  matrix[kPadding] = 1;
  matrix[2 * kPadding] = 0;
  Values offer(kPadding);
  Values out(kPadding);
  // The offers are 1 and 4, so the columns' minima are 5 and 3.
  EXPECT_EQ(scalar_kernels().send_message(belief.data(), 0.5, incoming.data(), matrix.data(), 3,
                                          kPadding, offer.data(), out.data()),
            3);
  EXPECT_THAT(Values(out.begin(), out.begin() + 3), testing::ElementsAre(2, 0, kInfinity));
}

TEST(Kernels, EveryInstructionSetEqualsTheScalarFormExactly) {
  const std::vector<Kernels> all = vector_kernels();
  ASSERT_FALSE(all.empty());
  EXPECT_STREQ(all.front().name, best_kernels().name);
  for (const Kernels& kernels : all) {
    for (std::uint64_t seed = 0; seed < 1000; ++seed) {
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
