#include "partition/mpi/lone_copy.h"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "base/numbers.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// As in "Open MPI v4.1.4". MPI allows this call before it has started.
std::string mpi_library() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  text.resize(std::min(text.find_first_of(std::string_view(",\n\0", 3)), text.size()));
  std::ranges::replace(text, '\t', ' ');
  return text;
}

}  // namespace

void expect_no_lone_copy(const Communicator& world) {
  if (world.size() > 1) return;
  // The innermost launcher decides: mpirun may run inside a step of Slurm.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* text = std::getenv(variable);
    if (text == nullptr) continue;
    const std::int64_t count = parse_whole_number(text).value_or(1);
    if (count <= 1) return;
    throw InputError(fmt::format(
        "the launcher has started {} lone copies in place of as many ranks, since it does not suit "
        "this program's MPI ({}); use that MPI's mpirun, or a type from 'srun --mpi=list' that it "
        "supports; to run separate searches on purpose, unset {}",
        count, mpi_library(), variable));
  }
}

}  // namespace shardwright
