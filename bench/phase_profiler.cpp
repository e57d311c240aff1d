// Loaded into the program with LD_PRELOAD, this counts what each rank spends in each phase that the
// program marks: processor time outside MPI, and so without waiting; peak memory; and bytes sent.
// It writes a line for each phase to the file $SHARDWRIGHT_PROFILE.RANK.
#include <mpi.h>
#include <sys/resource.h>

#include <cstdarg>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>

namespace {

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

struct Phase {
  double start_seconds = processor_seconds();
  double seconds_in_mpi = 0;
  double bytes_sent = 0;
};

Phase phase;

int timed(const auto& call) {
  const double start = processor_seconds();
  const int status = call();
  phase.seconds_in_mpi += processor_seconds() - start;
  return status;
}

void count_sent(int count, MPI_Datatype type) {
  int bytes = 0;
  PMPI_Type_size(type, &bytes);
  phase.bytes_sent += static_cast<double>(count) * bytes;
}

void end_phase(const char* name) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const char* const prefix = std::getenv("SHARDWRIGHT_PROFILE");
  std::ofstream(std::string(prefix != nullptr ? prefix : "profile") + "." + std::to_string(rank),
                std::ios::app)
      << name << ' ' << processor_seconds() - phase.start_seconds - phase.seconds_in_mpi << ' '
      << usage.ru_maxrss * 1024 << ' ' << phase.bytes_sent << '\n';
  phase = {};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPI_Init_thread(int* count, char*** words, int wanted, int* given) {
  return timed([&] { return PMPI_Init_thread(count, words, wanted, given); });
}

int MPI_Pcontrol(int level, ...) {
  std::va_list arguments;
  va_start(arguments, level);
  end_phase(va_arg(arguments, const char*));
  va_end(arguments);
  return MPI_SUCCESS;
}

int MPI_Finalize() {
  end_phase("writing");
  return PMPI_Finalize();
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm ranks,
              MPI_Request* request) {
  count_sent(count, type);
  return PMPI_Isend(data, count, type, to, tag, ranks, request);
}

// A reduction of a long vector sends about twice its size from each rank.
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm ranks) {
  count_sent(count, type);
  count_sent(count, type);
  return timed([&] { return PMPI_Allreduce(in, out, count, type, operation, ranks); });
}

int MPI_Probe(int from, int tag, MPI_Comm ranks, MPI_Status* status) {
  return timed([&] { return PMPI_Probe(from, tag, ranks, status); });
}

int MPI_Recv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm ranks,
             MPI_Status* status) {
  return timed([&] { return PMPI_Recv(data, count, type, from, tag, ranks, status); });
}

int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  return timed([&] { return PMPI_Waitall(count, requests, statuses); });
}

int MPI_Comm_dup(MPI_Comm ranks, MPI_Comm* copy) {
  return timed([&] { return PMPI_Comm_dup(ranks, copy); });
}

int MPI_Comm_split(MPI_Comm ranks, int group, int key, MPI_Comm* part) {
  return timed([&] { return PMPI_Comm_split(ranks, group, key, part); });
}

int MPI_Comm_split_type(MPI_Comm ranks, int type, int key, MPI_Info info, MPI_Comm* part) {
  return timed([&] { return PMPI_Comm_split_type(ranks, type, key, info, part); });
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
