#pragma once

#include <filesystem>

#include "io/stream/input_file.h"
#include "mindspore/plan/strategies.h"

// The files from which MindSpore loads strategies.
namespace shardwright::mindspore {

std::vector<KeyedStrategy> read_strategy_json(InputFile& file);

// Operators' strategies and a strategy checkpoint are written in the same form.
void write_strategy_json(const std::vector<KeyedStrategy>& entries,
                         const std::filesystem::path& path);
void write_strategy_protobuf(const std::vector<KeyedStrategy>& entries,
                             const std::filesystem::path& path);

}  // namespace shardwright::mindspore
