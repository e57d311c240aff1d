#pragma once

#include <cstdint>

// Past these, a file is refused before it can use up time or memory. docs/inputs.md lists them.
namespace shardwright {

inline constexpr std::uint64_t kMostUnzippedBytes = std::uint64_t{8} << 30;

// What a reader keeps in memory of a gzipped file: this much, and so many times its zipped size.
inline constexpr std::uint64_t kFreeHeldBytes = 8 << 20;
inline constexpr std::uint64_t kMostExpansion = 100;

// A graph, a plan, or an ONNX model without its weights.
inline constexpr std::uint64_t kMostDocumentBytes = std::uint64_t{4} << 30;
// A cluster file or a file of options.
inline constexpr std::uint64_t kMostSettingsBytes = 1 << 20;

// A string in JSON, or any field but a tensor's data in ONNX.
inline constexpr std::uint64_t kMostFieldBytes = 64 << 20;
inline constexpr int kMostNesting = 64;

// Of a contest problem: the rows of a list, the numbers of a row, and all text outside the lists.
inline constexpr std::uint64_t kMostContestEntries = 1 << 25;
inline constexpr std::uint64_t kMostIdleBytes = 64 << 20;

}  // namespace shardwright
