#include "partition/mpi/communicator.h"

#include <numeric>

#include "partition/mpi/rank_groups.h"
#include "partition/mpi/share_out.h"
#include "shardwright/error.h"
#include "support/files.h"

namespace shardwright {
namespace {

constexpr std::size_t kTinyMessage = 10;

std::vector<std::string> words_of(std::size_t rank) {
  return {rank, std::string(17 * rank, static_cast<char>('a' + rank))};
}

TEST(Communicator, GathersUnevenValuesInPieces) {
  const Communicator world = Communicator::world(kTinyMessage);
  std::vector<std::string> expected;
  for (int rank = 0; rank < world.size(); ++rank) {
    std::ranges::copy(words_of(rank), std::back_inserter(expected));
  }
  EXPECT_EQ(world.all_gather(words_of(world.rank())), expected);
  if (world.rank() > 0) expected.clear();
  EXPECT_EQ(world.gather(words_of(world.rank())), expected);
}

TEST(Communicator, GathersOptionalsAndVariants) {
  using Value = std::optional<std::variant<int, std::string>>;
  const std::vector<Value> values{"text", std::nullopt, 7, ""};
  const Communicator world = Communicator::world(kTinyMessage);
  std::vector<Value> expected;
  for (int rank = 0; rank < world.size(); ++rank) {
    std::ranges::copy(values, std::back_inserter(expected));
  }
  EXPECT_EQ(world.all_gather(values), expected);
}

TEST(Communicator, SharesWorkOutAndThrowsItsFirstErrorOnAllRanks) {
  const Communicator world = Communicator::world(kTinyMessage);
  EXPECT_THAT(share_out(5, world, [](std::size_t i) { return i * i; }),
              testing::ElementsAre(0, 1, 4, 9, 16));
  EXPECT_THAT(share_out_and_join(4, world, [](std::size_t i) { return std::vector(i, i); }),
              testing::ElementsAre(1, 2, 2, 3, 3, 3));
  const auto fail_late = [](std::size_t i) {
    if (i >= 61) throw InputError(std::to_string(i));
  };
  EXPECT_EQ(error_of([&] { for_each_in_share(100, world, fail_late); }), "61");
}

TEST(Communicator, GathersEveryLengthAroundThePieceSize) {
  const Communicator world = Communicator::world(kTinyMessage);
  for (std::size_t length = 0; length < 3 * kTinyMessage; ++length) {
    EXPECT_EQ(world.all_gather(std::vector(length, 'x')), std::vector(length * world.size(), 'x'));
  }
}

TEST(Communicator, DeliversToEachRankWhatEachOtherHasForIt) {
  const Communicator world = Communicator::world(kTinyMessage);
  // Some pairs have nothing for each other.
  const auto message = [](int from, int to) {
    return std::vector((from + 2 * to) % 3, 10 * from + to);
  };
  std::vector<std::vector<int>> outgoing;
  std::vector<int> expected;
  for (int other = 0; other < world.size(); ++other) {
    outgoing.push_back(message(world.rank(), other));
    std::ranges::copy(message(other, world.rank()), std::back_inserter(expected));
  }
  EXPECT_EQ(world.all_to_all(outgoing), expected);
}

TEST(Communicator, KnowsTheOwnerOfEachItem) {
  const Communicator world = Communicator::world();
  for (std::size_t count = 1; count < 20; ++count) {
    const Communicator::Share share = world.share_of(count);
    for (std::size_t item = 0; item < count; ++item) {
      EXPECT_EQ(world.owner_of(item, count) == world.rank(),
                share.first <= item && item < share.last);
    }
  }
}

TEST(Communicator, SplitsIntoGroupsThatKeepTheirOrder) {
  const Communicator world = Communicator::world(kTinyMessage);
  std::vector<int> expected;
  for (int rank = world.rank() % 2; rank < world.size(); rank += 2) expected.push_back(rank);
  EXPECT_EQ(world.split(world.rank() % 2).all_gather(std::vector{world.rank()}), expected);
}

TEST(Communicator, DealsEachJobToOneGroupAndLeavesNoRankIdle) {
  const Communicator world = Communicator::world();
  for (const std::vector<double>& work : {std::vector<double>{1}, {1, 1}, {1, 4, 1, 2, 1, 1, 2}}) {
    const RankGroup group = deal_to_groups(work, world);
    EXPECT_FALSE(group.jobs.empty());
    std::vector<std::size_t> all(work.size());
    std::iota(all.begin(), all.end(), 0);
    EXPECT_THAT(world.all_gather(group.ranks.rank() == 0 ? group.jobs : std::vector<std::size_t>()),
                testing::UnorderedElementsAreArray(all));
    double load = 0;
    for (const std::size_t job : group.jobs) load += work[job];
    if (work.size() == 7 && world.size() <= 3) {
      EXPECT_EQ(load, 12 / world.size());
    }
  }
}

TEST(Communicator, SumsInPieces) {
  const Communicator world = Communicator::world(kTinyMessage);
  const std::int64_t size = world.size();
  std::vector<std::int64_t> values{1, world.rank(), std::int64_t{1} << 60};
  world.all_reduce_sum(values);
  EXPECT_THAT(values, testing::ElementsAre(size, size * (size - 1) / 2, size << 60));
}

TEST(Communicator, SharesEveryItemOutOnceAndInOrder) {
  const Communicator world = Communicator::world();
  for (std::size_t count = 0; count < 9; ++count) {
    const Communicator::Share share = world.share_of(count);
    std::vector<std::size_t> mine(share.last - share.first);
    std::iota(mine.begin(), mine.end(), share.first);
    std::vector<std::size_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(world.all_gather(mine), all);
    EXPECT_LE(mine.size(), (count + world.size() - 1) / world.size());
  }
}

TEST(Communicator, AnErrorOnOneRankReachesAll) {
  const Communicator world = Communicator::world();
  const auto fail_on_last = [&] {
    if (world.rank() == world.size() - 1) throw InputError("only here");
  };
  EXPECT_EQ(error_of([&] { world.fail_together(fail_on_last); }), "only here");
}

}  // namespace
}  // namespace shardwright
