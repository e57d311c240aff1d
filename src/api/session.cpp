#include "api/commands.h"
#include "partition/mpi/mpi_session.h"

namespace shardwright {

struct Session::State {
  std::optional<MpiSession> mpi;
  Communicator ranks;
};

Session::Session() : state_(std::make_unique<State>()) {
  state_->mpi.emplace();
  state_->ranks = Communicator::world();
}

Session::Session(MPI_Comm communicator) : state_(std::make_unique<State>()) {
  state_->ranks = Communicator(std::make_shared<MpiRanks>(communicator));
}

Session::~Session() = default;

int Session::rank() const { return state_->ranks.rank(); }

Report Session::solve(const SolveRequest& request) const {
  return run_solve(request, state_->ranks);
}

Report Session::check(const std::filesystem::path& input, const std::filesystem::path& plan) const {
  return run_check(input, plan, state_->ranks);
}

Report Session::inspect(const InspectRequest& request) const {
  return on_first_rank(state_->ranks, [&] { return run_inspect(request); });
}

void Session::abort(int exit_status) const { state_->ranks.abort(exit_status); }

std::string version() { return SHARDWRIGHT_VERSION; }

}  // namespace shardwright
