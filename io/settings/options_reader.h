#pragma once

#include "io/json/json.h"
#include "shardwright/mindspore_options.h"

// Reads MindSpore's options.
namespace shardwright {

// Reads an object of names and values, as in an options file, a plan or a checkpoint.
MindSporeOptions read_options(const JsonField& object);
// Reads JSON, or lines of NAME=VALUE.
MindSporeOptions read_options(InputFile& file);
// Collective. Reads the file of --config.
MindSporeOptions load_options(const std::filesystem::path& path, const Communicator& ranks);

}  // namespace shardwright
