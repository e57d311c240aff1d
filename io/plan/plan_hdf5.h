#pragma once

#include <ostream>
#include <string>

#include "io/hdf5/hdf5_file.h"
#include "io/json/json_list.h"
#include "partition/mpi/communicator.h"

// A plan's document in HDF5, as docs/plan-format.md describes it.
namespace shardwright {

// Takes the start of a file.
bool is_hdf5(std::string_view head);

// Writes the file as a stream, so that no rank holds more of it than its own share.
class Hdf5PlanWriter {
 public:
  // Collective. `outline` is the document with its long lists left empty. Of each list, every rank
  // gives the chunks that follow those of the rank before.
  Hdf5PlanWriter(std::string_view outline, JsonLists own_chunks, const Communicator& ranks);

  // Collective, and for one call. Only rank 0's stream is written to.
  void write(std::ostream& out);

 private:
  // Where in the file the chunks of a list go.
  struct Room {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string key;

    static auto fields(auto& self) { return std::tie(self.offset, self.size, self.key); }
  };

  JsonLists lists_;
  Communicator ranks_;
  Hdf5File::Image frame_;    // All but the chunks.
  std::vector<Room> rooms_;  // In the order of the file.
};

// Throws an InputError if the file is damaged or holds no plan.
JsonDocument plan_from_hdf5(std::string_view bytes);

}  // namespace shardwright
