#pragma once

#include <cstdint>

// Past these, a file is refused before it can use up time or memory. docs/inputs.md lists them.
namespace shardwright {

inline constexpr std::uint64_t kMostUnzippedBytes = std::uint64_t{8} << 30;

// A reader may keep in memory kFreeHeldBytes, plus kMostExpansion times the size of a gzipped file.
// That stops a small file from filling the RAM.
inline constexpr std::uint64_t kFreeHeldBytes = 8 << 20;
inline constexpr std::uint64_t kMostExpansion = 100;

// The largest graph, plan, or ONNX model without its weights.
inline constexpr std::uint64_t kMostDocumentBytes = std::uint64_t{4} << 30;
// The largest cluster file or file of options.
inline constexpr std::uint64_t kMostSettingsBytes = 1 << 20;

// The largest table of runs, or output of nccl-tests.
inline constexpr std::uint64_t kMostTableBytes = 16 << 20;
inline constexpr std::uint64_t kMostTableRows = 20'000;
inline constexpr std::uint64_t kMostTableColumns = 256;

// The longest string in JSON, and the longest ONNX field other than a tensor's data.
inline constexpr std::uint64_t kMostFieldBytes = 64 << 20;
inline constexpr int kMostNesting = 64;

// A contest problem's limits: on the rows of a list and the numbers of a row, and on all text
// outside the lists.
inline constexpr std::uint64_t kMostContestEntries = 1 << 25;
inline constexpr std::uint64_t kMostIdleBytes = 64 << 20;

}  // namespace shardwright
