#include <gtest/gtest.h>
#include <tbb/global_control.h>

#include <cstdio>

#include "partition/mpi/communicator.h"
#include "partition/mpi/mpi_session.h"

namespace {

// A rank that has failed would leave the others waiting in the next collective call.
class AbortOnFailure final : public testing::EmptyTestEventListener {
 public:
  explicit AbortOnFailure(shardwright::Communicator world) : world_(std::move(world)) {}

 private:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "rank %d, %s:%d: %s\n", world_.rank(), result.file_name(),
                 result.line_number(), result.message());
    world_.abort(1);
  }

  shardwright::Communicator world_;
};

}  // namespace

int main(int argc, char** argv) {
  // The problems are tiny, and the ranks already outnumber the cores.
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  const shardwright::MpiSession session;
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  const auto world = shardwright::Communicator::world();
  if (world.rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
  }
  listeners.Append(new AbortOnFailure(world));
  return RUN_ALL_TESTS();
}
