#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <cstdio>

#include "partition/communicator.h"

namespace {

// A rank that has failed would leave the others waiting in the next collective call.
class AbortOnFailure final : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const auto world = shardwright::Communicator::world();
    std::fprintf(stderr, "rank %d, %s:%d: %s\n", world.rank(), result.file_name(),
                 result.line_number(), result.message());
    world.abort(1);
  }
};

}  // namespace

int main(int argc, char** argv) {
  // The problems are tiny, and the ranks already outnumber the cores.
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  const shardwright::MpiSession session;
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (shardwright::Communicator::world().rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
  }
  listeners.Append(new AbortOnFailure);
  return RUN_ALL_TESTS();
}
