#include <tbb/global_control.h>

#include <cstdint>
#include <cstdlib>

#include "fuzz/readers.h"
#include "shardwright/error.h"

// HDF5 1.10 loses the memory of an object header whose checksum is wrong.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:libhdf5";
}

// scripts/fuzz chooses the reader through SHARDWRIGHT_READER.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  static const auto& read = shardwright::fuzzed_readers().at(std::getenv("SHARDWRIGHT_READER"));
  try {
    read({reinterpret_cast<const char*>(bytes), size});
  } catch (const shardwright::InputError&) {
    return 0;
  }
  return 0;
}
