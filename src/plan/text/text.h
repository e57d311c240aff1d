#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"

// Figures and tables for people to read.
namespace shardwright {

std::string count_text(std::int64_t count);
std::string plural(std::int64_t count, std::string_view noun);
// Such as "a, b and c".
std::string list_text(const std::vector<std::string>& items, std::string_view conjunction);
std::string bytes_text(double bytes);
std::string seconds_text(double seconds);
std::string micro_batches_text(std::int64_t count);
// Such as "data=4,model=8" or "2 stages of data=2,model=8".
std::string meshes_text(const Deployment& deployment);
std::string meshes_text(std::int64_t stages, const std::string& mesh);
std::string share_text(double part, double whole);
// Such as "4.2%".
std::string percent_text(double share);
// Such as "+4.2%".
std::string slowdown_text(double seconds, double base_seconds);
// With up to three decimals, such as "15,563.4".
std::string number_text(double number);
// Such as "1.93 s", "240.1 ms" or "532,843".
std::string amount_text(const Amount& amount, CostModel model);

class TextWriter {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  void line(std::string_view text = "");
  void figure(std::string_view label, std::string_view value, std::string_view note = "");
  // Writes left-aligned columns, without spaces at the end of a line.
  void table(const Rows& rows);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Says which meshes the status and the bound hold for, if the planner chose the mesh.
void write_coverage(const Plan& plan, TextWriter& out);
void write_bound(const Plan& plan, CostModel model, TextWriter& out);
void write_peak(std::string_view label, const Plan& plan, TextWriter& out);

}  // namespace shardwright
