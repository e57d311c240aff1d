#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardwright/options.h"

// The table of the options of `solve`. Parsing, --help, completion, the check of ranges, and the
// options stored in plans and checkpoints all follow from it; option_forms.h has those operations.
namespace shardwright {

// A command takes whole groups of options, and --help lists them group by group.
enum class OptionGroup : std::uint8_t { model, pricing, alias, step, training_run, search, saving };

struct OptionRow {
  // The field's type decides how the option is parsed and stored.
  using Field =
      std::variant<bool*, double*, std::uint64_t*, CostModel*, std::filesystem::path*,
                   std::optional<int>*, std::optional<std::int64_t>*, std::optional<double>*,
                   std::optional<std::string>*, std::optional<Phase>*, std::optional<Recompute>*,
                   std::vector<std::string>*, std::map<std::string, std::int64_t>*,
                   MindSporeOptions*>;

  struct Range {
    std::string text;  // Completes "--name must be".
    bool (*holds)(double) = nullptr;
  };

  OptionGroup group;
  std::string_view name;
  std::string_view value_name;  // For --help. Empty if the option takes no value.
  // The name in stored files. Empty if the option only says how long or where a search runs, and so
  // may change when it is resumed.
  std::string_view key;
  Field field;
  std::string help;
  // Words for completion, separated by blanks. For an enumeration or a whole number, the first word
  // stands for 0, the second for 1, and so on.
  std::string choices = {};
  Range range = {};
  std::int64_t (*parse_quantity)(std::string_view) = nullptr;  // For a number with a unit.
};

using OptionRows = std::vector<OptionRow>;

// The rows point into the given struct, which must outlive them. A problem's include its step's.
OptionRows option_rows(ProblemOptions& problem);
OptionRows option_rows(StepOptions& step);
OptionRows option_rows(TrainingRunOptions& run);
OptionRows option_rows(SearchOptions& search);
OptionRows option_rows(CheckpointOptions& checkpoint);

// Reads "80GiB", "80 GB", "1.5g" or a plain number of bytes. A bare letter is a power of 1024.
std::int64_t parse_bytes(std::string_view text);
// Reads "15T", "300B", "1.5 t" or "2e9".
std::int64_t parse_token_count(std::string_view text);
// Reads "400Gb", "3.2 Tbit/s" or "50GB/s" as bits per second.
std::int64_t parse_network_rate(std::string_view text);

}  // namespace shardwright
