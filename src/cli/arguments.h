#pragma once

#include <string>
#include <variant>
#include <vector>

#include "api/calibrate.h"
#include "api/export.h"
#include "api/frontier.h"
#include "api/predict.h"
#include "api/report.h"
#include "api/reshard.h"
#include "api/runs/runs.h"
#include "api/scaling.h"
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
                             ExportRequest, FrontierRequest, ScalingRequest, ReportRequest,
                             CalibrateRequest, PredictRequest, PredictRunsRequest, FitRequest>;

struct Invocation {
  Command command;
  bool is_quiet = false;
  bool writes_to_standard_output = false;  // As with `-o -`.
};

// Collective. Takes the words after the program's name. Throws an InputError for wrong usage;
// whether the values make a valid request is checked later, by `resolve`.
Invocation parse_command_line(const std::vector<std::string>& words,
                              const Communicator& ranks = {});

}  // namespace shardwright
