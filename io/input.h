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
Input read_input(InputFile& file, const std::map<std::string, std::int64_t>& dimensions);
// Opens the file too, and starts the message of an InputError with its path.
Input read_input(const std::filesystem::path& path,
                 const std::map<std::string, std::int64_t>& dimensions);

struct SharedInput {
  Input content;
  std::uint64_t checksum = 0;  // Of the file's content.
};

// Collective. Each rank parses its share of a model's long lists, and all get the graph. They fail
// together, as in read_on_every_rank. `expect_room` must give all ranks the same answer.
SharedInput read_input_in_shares(const std::filesystem::path& path,
                                 const std::map<std::string, std::int64_t>& dimensions,
                                 const Communicator& ranks, const SizeCheck& expect_room);

}  // namespace shardwright
