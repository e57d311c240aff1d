#pragma once

#include <functional>

#include "io/stream/input_file.h"

namespace shardwright {

// Collective. Has every rank read the file, and returns the checksum of what they have read. If any
// rank fails, all throw an InputError that names the path. So they do if the path means different
// files on different hosts, since ranks with different problems would wait for each other for ever.
std::uint64_t read_on_every_rank(const std::filesystem::path& path, const Communicator& ranks,
                                 const std::function<void(InputFile&)>& read);

}  // namespace shardwright
