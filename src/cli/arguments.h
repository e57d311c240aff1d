#pragma once

#include <string>
#include <variant>
#include <vector>

#include "api/calibrate.h"
#include "api/export.h"
#include "api/frontier.h"
#include "api/report.h"
#include "api/reshard.h"
#include "shardwright/shardwright.h"

namespace shardwright {

struct PrintText {
  std::string text;
};

struct CheckRequest {
  std::filesystem::path input;
  std::filesystem::path plan;
};

using Command = std::variant<PrintText, SolveRequest, CheckRequest, InspectRequest, ReshardRequest,
                             ExportRequest, FrontierRequest, ReportRequest, CalibrateRequest>;

struct Invocation {
  Command command;
  bool is_quiet = false;
  bool writes_to_standard_output = false;  // As with `-o -`.
};

// Collective. The words after the program's name. Throws an InputError for wrong usage.
Invocation parse_command_line(const std::vector<std::string>& words,
                              const Communicator& ranks = {});

// Such as "80GiB", "80 GB", "1.5g" or a plain number of bytes. A bare letter is a power of 1024.
std::int64_t parse_bytes(std::string_view text);

}  // namespace shardwright
