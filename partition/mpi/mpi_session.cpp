#include "partition/mpi/mpi_session.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "shardwright/error.h"

namespace shardwright {
namespace {

bool started_by_launcher() {
  constexpr std::array kRankVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID"};
  return std::ranges::any_of(kRankVariables, [](const char* name) { return std::getenv(name); });
}

bool is_one_group(MPI_Comm communicator) {
  if (communicator == MPI_COMM_NULL) return false;
  int joins_two_groups = 0;
  MPI_Comm_test_inter(communicator, &joins_two_groups);
  return joins_two_groups == 0;
}

}  // namespace

bool mpi_is_running() {
  int initialised = 0;
  int finalised = 0;
  MPI_Initialized(&initialised);
  MPI_Finalized(&finalised);
  return initialised != 0 && finalised == 0;
}

MpiSession::MpiSession() {
  if (!started_by_launcher() || mpi_is_running()) return;
  int finalised = 0;
  MPI_Finalized(&finalised);
  if (finalised != 0) {
    throw InputError("MPI has ended, and cannot start twice; keep one Session for all the work");
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  owns_mpi_ = true;
}

MpiSession::~MpiSession() {
  if (owns_mpi_) MPI_Finalize();
}

MpiRanks::MpiRanks(MPI_Comm original) {
  if (!mpi_is_running()) throw InputError("MPI is not running; call MPI_Init_thread first");
  if (!is_one_group(original)) {
    throw InputError("the communicator is null or joins two groups; give an intracommunicator");
  }
  if (MPI_Comm_dup(original, &copy_) != MPI_SUCCESS)
    throw std::runtime_error("MPI_Comm_dup failed");
  // The copy inherits the program's handler, which may let a call fail and return.
  MPI_Comm_set_errhandler(copy_, MPI_ERRORS_ARE_FATAL);
}

MpiRanks::~MpiRanks() {
  if (mpi_is_running()) MPI_Comm_free(&copy_);
}

}  // namespace shardwright
