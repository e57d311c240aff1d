#include "shardwright/shardwright.h"
#include "support/files.h"

namespace shardwright {
namespace {

using OwnCommunicator = FileTest;

// Each half solves another problem, and would wait for ever if a message went to the other.
TEST_F(OwnCommunicator, KeepsTwoGroupsOfRanksApart) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  const Session session(half);
  MPI_Comm_free(&half);
  EXPECT_EQ(session.rank(), rank / 2);

  SolveRequest request;
  request.input = rank % 2 == 0 ? kMlp : kRepository / "tests/data/contest.json";
  if (rank % 2 == 0) request.problem.mesh = "data=2";
  request.search.rounds = 5;
  request.search.threads = 1;
  request.plan_path = path("plan.json");
  EXPECT_TRUE(has_plan(session.solve(request).status));
  EXPECT_TRUE(has_plan(session.check(request.input, path("plan.json")).status));
  if (session.rank() > 0) return;
  const int ranks_in_half = (size + 1 - rank % 2) / 2;
  EXPECT_THAT(bytes_of(path("plan.json")),
              testing::HasSubstr("\"ranks\": " + std::to_string(ranks_in_half)));
}

TEST_F(OwnCommunicator, MustNotBeNull) {
  EXPECT_THAT(error_of([] { Session{MPI_COMM_NULL}; }),
              testing::HasSubstr("the communicator is null"));
}

}  // namespace
}  // namespace shardwright
