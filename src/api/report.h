#pragma once

#include <filesystem>
#include <string>

namespace shardwright {

struct ReportRequest {
  std::filesystem::path plan;
  std::filesystem::path page;
};

// Returns a line for the user that says what was written.
std::string write_report(const ReportRequest& request);

}  // namespace shardwright
