#include "api/report.h"

#include "base/printable.h"
#include "io/report/report_page.h"
#include "io/stream/output_file.h"

namespace shardwright {

std::string write_report(const ReportRequest& request) {
  expect_different(request.page, request.plan, "the plan");
  expect_writable(request.page);
  const PlanFile file = PlanFile::open(request.plan);
  const std::string page = naming_file(
      request.plan, [&] { return report_page(file, request.plan.filename().string()); });
  write_file(request.page, [&](std::ostream& out) { out << page; });
  return "Wrote " + printable(request.page.string()) + "\n";
}

}  // namespace shardwright
