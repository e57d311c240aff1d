#pragma once

#include "io/json/json.h"
#include "shardwright/mindspore_options.h"

namespace shardwright {

// From an object of names and values, as in an options file, a plan or a checkpoint.
MindSporeOptions read_options(const JsonField& object);
// From JSON, or from lines of NAME=VALUE.
MindSporeOptions read_options(InputFile& file);
// Collective.
MindSporeOptions load_options(const std::filesystem::path& path, const Communicator& ranks);

}  // namespace shardwright
