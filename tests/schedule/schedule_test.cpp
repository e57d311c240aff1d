// Pipeline schedules against known makespans, closed forms, and a walk through each stage's list.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>

#include "schedule/in_flight.h"
#include "schedule/long_paths.h"
#include "schedule/simulation.h"
#include "search/random.h"

namespace shardwright {
namespace {

using enum ScheduleKind;

constexpr std::array kAllKinds{gpipe, one_f_one_b, interleaved, zb_h1, zb_v, zb_2p};

Schedule schedule_of(ScheduleKind kind, std::size_t stages, std::int64_t micro_batches) {
  return {kind, static_cast<std::uint32_t>(stages), kind == interleaved || kind == zb_v ? 2U : 1U,
          micro_batches};
}

bool crosses_stages(const Schedule& schedule, std::uint32_t part) {
  return part > 0 && schedule.stage_of(part - 1) != schedule.stage_of(part);
}

// A stage's parts share its time equally. Each half of the backward pass is as long as the forward.
double makespan_of(const Schedule& schedule, const std::vector<double>& forward, double send = 0) {
  std::vector<PartActivities> parts;
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    const double pass = forward[schedule.stage_of(part)] / schedule.chunks;
    const double deferred = schedule.splits_backward() ? pass : 0;
    const double delay = crosses_stages(schedule, part) ? send : 0;
    parts.push_back({pass, 2 * pass - deferred, deferred, delay, delay});
  }
  return ScheduleSimulation(schedule).critical_path(parts).seconds;
}

Schedule random_schedule(Random& random) {
  for (;;) {
    Schedule schedule =
        schedule_of(kAllKinds[random.below(kAllKinds.size())], 2 + random.below(6), 1);
    schedule.micro_batches +=
        static_cast<std::int64_t>(random.below(std::uint64_t{4} * schedule.stages));
    if (schedule.kind == interleaved) schedule.chunks += random.below(3);
    if (schedule.is_defined()) return schedule;
  }
}

std::vector<PartActivities> random_parts(const Schedule& schedule, Random& random) {
  const double spread = random.below(2) == 0 ? 0.3 : 30;
  const auto draw = [&] { return 1 + spread * random.uniform(); };
  const auto send = static_cast<double>(random.below(3));
  std::vector<PartActivities> parts;
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    const double delay = crosses_stages(schedule, part) ? send * random.uniform() : 0;
    parts.push_back({draw(), draw(), schedule.splits_backward() ? draw() : 0, delay, delay / 2});
  }
  return parts;
}

TEST(Schedules, TakeTheKnownTimes) {
  struct Row {
    std::vector<double> forward;
    std::int64_t micro_batches;
    double send;
    std::array<double, 5> makespans;
  };
  for (const Row& row : std::vector<Row>{{{2, 2, 2, 2}, 8, 0, {66, 66, 57, 54, 51}},
                                         {{2, 2, 2, 2}, 4, 0, {42, 42, 33, 30, 30}},
                                         {{4, 2, 2, 2}, 8, 0, {114, 102, 96, 96, 96}},
                                         {{2, 2, 2, 4}, 8, 0, {114, 114, 105, 102, 99}},
                                         {{2, 6, 4, 2}, 8, 0, {168, 156, 147, 148, 145}},
                                         {{2, 2, 2, 2}, 8, 1, {72, 82, 71, 66, 65}},
                                         {{4, 2, 2, 2}, 8, 1, {120, 108, 100, 102, 96}},
                                         {{2, 6, 4, 2}, 8, 1, {174, 164, 151, 151, 146}}}) {
    for (std::size_t i = 0; i < row.makespans.size(); ++i) {
      EXPECT_EQ(makespan_of(schedule_of(kAllKinds[i], 4, row.micro_batches), row.forward, row.send),
                row.makespans[i])
          << name_of(kAllKinds[i]) << " " << row.makespans[0];
    }
  }
}

TEST(Schedules, OfEvenStagesFollowTheClosedForms) {
  for (int stages = 2; stages <= 8; ++stages) {
    for (int count = 2 * stages; count <= 4 * stages; count += stages) {
      const auto of = [&](ScheduleKind kind, double send = 0) {
        return makespan_of(schedule_of(kind, stages, count), std::vector(stages, 2.0), send);
      };
      EXPECT_EQ(of(gpipe, 1), 6 * (count + stages - 1) + 2 * (stages - 1));
      const int round_trips = (count + stages - 2) / stages;
      EXPECT_EQ(of(one_f_one_b, 1),
                6 * (count + stages - 1) + 2 * (stages + count - 2 - round_trips));
      EXPECT_EQ(of(interleaved), 6 * count + 3 * (stages - 1));
      EXPECT_EQ(of(zb_h1), 6 * count + 2 * (stages - 1));
      EXPECT_EQ(of(zb_v), 6 * count + (stages - 1));
      EXPECT_EQ(of(zb_2p), 6 * count + 2 * (stages - 1));
    }
  }
}

// A simulation throws if its schedule deadlocks.
TEST(Schedules, Zb2pRunsEveryPassOfAnyNumberOfMicroBatches) {
  for (std::size_t stages = 1; stages <= 12; ++stages) {
    for (std::size_t count = 1; count <= 5 * stages; ++count) {
      const ScheduleSimulation simulation(
          schedule_of(zb_2p, stages, static_cast<std::int64_t>(count)));
      EXPECT_EQ(simulation.timeline(std::vector<PartActivities>(stages)).size(),
                3 * stages * count);
    }
  }
}

// Under zb-h1 the sends would be paid in the steady state too.
TEST(Schedules, Zb2pHidesShortSendsOnceThePipelineIsFull) {
  const auto of = [](ScheduleKind kind, std::int64_t count) {
    return makespan_of(schedule_of(kind, 4, count), {2, 2, 2, 2}, 0.5);
  };
  EXPECT_EQ(of(zb_2p, 32) - of(zb_2p, 16), 6 * 16);
  EXPECT_LT(of(zb_2p, 32), of(zb_h1, 32));
}

TEST(Schedules, CanBeatTheSumPlusTheLongestStageForEachFurtherMicroBatch) {
  EXPECT_EQ(makespan_of(schedule_of(one_f_one_b, 2, 2), {2, 1}), 13);  // That formula gives 15.
}

TEST(Schedules, SendOneMicroBatchAtATimeOverALink) {
  Schedule forward_only = schedule_of(gpipe, 2, 10);
  forward_only.has_backward = false;
  EXPECT_EQ(makespan_of(forward_only, {1, 1}, 5), 1 + 10 * 5 + 1);
}

double length_of(std::span<const PartActivities> counts, std::span<const PartActivities> parts) {
  double length = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    length += counts[i].forward * parts[i].forward + counts[i].backward * parts[i].backward +
              counts[i].weight_gradient * parts[i].weight_gradient +
              counts[i].send * parts[i].send + counts[i].send_back * parts[i].send_back;
  }
  return length;
}

TEST(Schedules, HaveCriticalPathsThatBoundThemAtAnyOtherTimes) {
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const Schedule schedule = random_schedule(random);
    const ScheduleSimulation simulation(schedule);
    const std::vector<PartActivities> parts = random_parts(schedule, random);
    const std::vector<PartActivities> others = random_parts(schedule, random);
    const ScheduleSimulation::CriticalPath path = simulation.critical_path(parts);
    ASSERT_NEAR(length_of(path.counts, parts), path.seconds, 1e-7);
    ASSERT_LE(length_of(path.counts, others), simulation.critical_path(others).seconds + 1e-7);
  }
}

std::vector<PartActivities> counts_of(const LongPath& path, const Schedule& schedule,
                                      std::uint32_t through) {
  std::vector<PartActivities> counts;
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    const PassCounts sends = part <= through ? path.before : path.after;
    const PassCounts passing = part == through ? PassCounts() : sends;
    PassCounts own = part < through ? path.own_earlier : path.own;
    if (schedule.stage_of(part) != schedule.stage_of(through)) own = {};
    counts.push_back({passing.forward + own.forward, passing.backward + own.backward,
                      passing.weight_gradient + own.weight_gradient, sends.forward,
                      sends.backward});
  }
  return counts;
}

TEST(Schedules, AreNoShorterThanTheirLongPaths) {
  Random random(2);
  int nearly_exact = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Schedule schedule = random_schedule(random);
    const std::vector<PartActivities> parts = random_parts(schedule, random);
    const double makespan = ScheduleSimulation(schedule).critical_path(parts).seconds;
    double longest = 0;
    for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
      for (const LongPath& path : long_paths_through(schedule, part)) {
        longest = std::max(longest, length_of(counts_of(path, schedule, part), parts));
      }
    }
    ASSERT_LE(longest, makespan + 1e-7) << trial << " " << name_of(schedule.kind);
    if (longest > 0.9 * makespan) ++nearly_exact;
  }
  EXPECT_GT(nearly_exact, 700);
}

// What a stage's parts save for each micro-batch, and what each pass needs besides while it runs.
struct ChunkBytes {
  std::int64_t saved = 0;
  std::int64_t in_forward = 0;
  std::int64_t in_backward = 0;
};

std::int64_t peak_by_walking(const Schedule& schedule, std::uint32_t stage,
                             std::span<const ChunkBytes> chunks) {
  const Pass last_pass = schedule.splits_backward() ? Pass::weight_gradient : Pass::backward;
  std::int64_t held = 0;
  std::int64_t peak = 0;
  for (const Item& item : schedule.items_of(stage)) {
    const ChunkBytes& bytes = chunks[schedule.chunk_of(item.part)];
    if (item.pass == Pass::forward) held += bytes.saved;
    peak =
        std::max(peak, held + (item.pass == Pass::forward ? bytes.in_forward : bytes.in_backward));
    if (item.pass == last_pass) held -= bytes.saved;
  }
  return peak;
}

TEST(Schedules, PeakInMemoryAtOneOfTheirFullestMoments) {
  Random random(3);
  const auto draw = [&] { return static_cast<std::int64_t>(random.below(100)); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Schedule schedule = random_schedule(random);
    const auto stage = static_cast<std::uint32_t>(random.below(schedule.stages));
    std::vector<ChunkBytes> chunks(schedule.chunks);
    for (ChunkBytes& bytes : chunks) bytes = {draw(), draw(), draw()};
    std::int64_t peak = 0;
    for (const Moment& moment : fullest_moments(schedule, stage)) {
      const ChunkBytes& own = chunks[schedule.chunk_of(moment.part)];
      std::int64_t held =
          own.saved + (moment.pass == Pass::forward ? own.in_forward : own.in_backward);
      for (std::size_t i = 0; i < chunks.size(); ++i)
        held += moment.others_in_flight[i] * chunks[i].saved;
      peak = std::max(peak, held);
    }
    ASSERT_EQ(peak, peak_by_walking(schedule, stage, chunks)) << trial;
  }
}

TEST(Schedules, HoldTheKnownNumbersOfMicroBatches) {
  const auto held = [](ScheduleKind kind, std::uint32_t stage) {
    const Schedule schedule = schedule_of(kind, 4, 16);
    return peak_by_walking(schedule, stage, std::vector(schedule.chunks, ChunkBytes{1}));
  };
  for (std::uint32_t stage = 0; stage < 4; ++stage) {
    EXPECT_EQ(held(gpipe, stage), 16);
    EXPECT_EQ(held(one_f_one_b, stage), 4 - stage);
    EXPECT_EQ(held(interleaved, stage), 2 * (3 - stage) + 4 + 1);
    EXPECT_EQ(held(zb_h1, stage), 4);
    EXPECT_EQ(held(zb_v, stage), 8);
    EXPECT_EQ(held(zb_2p, stage), 7);
  }
}

}  // namespace
}  // namespace shardwright
