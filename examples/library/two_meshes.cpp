// Plans a model for two meshes at once, each on half of the ranks:
//   mpirun -n 2 two_meshes examples/mlp.graph.json
#include <mpi.h>
#include <shardwright/shardwright.h>

#include <iostream>

namespace {

bool plan_for(const std::string& model, const std::string& mesh, MPI_Comm ranks) {
  shardwright::SolveRequest request;
  request.input = model;
  request.problem.mesh = mesh;
  request.problem.dimensions = {{"batch", 8192}};
  request.search.time_limit_seconds = 10;
  request.search.threads = 1;

  const shardwright::Session session(ranks);
  try {
    const shardwright::Report report = session.solve(request);
    std::cout << report.summary;  // Only the first of the ranks has one.
    return has_plan(report.status);
  } catch (const shardwright::InputError& error) {
    if (session.rank() == 0) std::cerr << error.what() << '\n';
    return false;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: mpirun -n 2 two_meshes MODEL\n";
    return 2;
  }
  int thread_level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_level);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

  const bool is_planned = plan_for(argv[1], rank % 2 == 0 ? "data=8" : "data=2,model=4", half);

  MPI_Comm_free(&half);
  MPI_Finalize();
  return is_planned ? 0 : 1;
}
