#pragma once

#include <filesystem>
#include <map>
#include <variant>

#include "io/size_check.h"
#include "io/stream/input_file.h"
#include "model/graph/graph.h"
#include "problem/problem.h"

namespace shardwright {

using Input = std::variant<Problem, Graph>;

// The path itself, or for a folder the config.json in it.
std::filesystem::path input_file_at(const std::filesystem::path& path);

// Reads an ONNX model, a config.json, graph JSON or a contest problem, plain or gzipped, and tells
// them apart by content.
Input read_input(InputFile& file, const std::map<std::string, std::int64_t>& dimensions,
                 const SizeCheck& expect_room = accept_any_size);
// Opens the file too, and starts the message of an InputError with its path.
Input read_input(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions);

}  // namespace shardwright
