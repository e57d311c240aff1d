#include "api/commands.h"

namespace shardwright {

struct Session::State {
  MpiSession mpi;
  Communicator world = Communicator::world();
};

Session::Session() : state_(std::make_unique<State>()) {}

Session::~Session() = default;

int Session::rank() const { return state_->world.rank(); }

Report Session::solve(const SolveRequest& request) const {
  return run_solve(request, state_->world);
}

Report Session::check(const std::filesystem::path& input, const std::filesystem::path& plan) const {
  Report report;
  state_->world.fail_together([&] {
    if (rank() == 0) report = run_check(input, plan);
  });
  report.status = state_->world.concatenate(std::vector{report.status}).front();
  return report;
}

void Session::abort(int exit_status) const { state_->world.abort(exit_status); }

std::string version() { return SHARDWRIGHT_VERSION; }

}  // namespace shardwright
