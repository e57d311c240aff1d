#include "plan/text/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/printable.h"

namespace shardwright {
namespace {

std::string with_commas(std::string digits) {
  const auto whole = static_cast<std::ptrdiff_t>(std::min(digits.find('.'), digits.size()));
  for (std::ptrdiff_t i = whole - 3; i > 0; i -= 3) digits.insert(i, 1, ',');
  return digits;
}

std::string_view coverage_of(const Plan& plan) {
  const auto* model = std::get_if<ModelPlan>(&plan.content);
  return model != nullptr ? std::string_view(model->coverage) : "";
}

bool is_for_launcher(const Plan& plan) {
  return std::get<ModelPlan>(plan.content).is_for_launcher();
}

}  // namespace

std::string count_text(std::int64_t count) { return with_commas(std::to_string(count)); }

std::string plural(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string list_text(const std::vector<std::string>& items, std::string_view conjunction) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 < items.size() ? ", " : fmt::format(" {} ", conjunction);
    text += items[i];
  }
  return text;
}

std::string bytes_text(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 2, kUnits[unit]);
}

std::string seconds_text(double seconds) {
  if (seconds >= 1 || seconds == 0) return fmt::format("{:.3f} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3)
                         : fmt::format("{:.2f} us", seconds * 1e6);
}

std::string micro_batches_text(std::int64_t count) {
  return fmt::format("{} micro-batch{}", count_text(count), count == 1 ? "" : "es");
}

std::string meshes_text(const Deployment& deployment) {
  return meshes_text(deployment.pipeline.stages, deployment.mesh.to_string());
}

std::string meshes_text(std::int64_t stages, const std::string& mesh) {
  return stages == 1 ? mesh : fmt::format("{} of {}", plural(stages, "stage"), mesh);
}

std::string share_text(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string percent_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string slowdown_text(double seconds, double base_seconds) {
  return fmt::format("{:+.1f}%",
                     base_seconds > 0 ? 100 * (seconds - base_seconds) / base_seconds : 0);
}

std::string number_text(double number) {
  if (number < 1 || number >= 1e18) return fmt::format("{:.6g}", number);
  std::string digits = fmt::format("{:.{}f}", number, number < 1e9 ? 3 : 1);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.back() == '.') digits.pop_back();
  return with_commas(digits);
}

std::string amount_text(const Amount& amount, CostModel model) {
  if (const auto* integer = std::get_if<std::int64_t>(&amount)) return count_text(*integer);
  const double number = std::get<double>(amount);
  return model == CostModel::time ? seconds_text(number) : number_text(number);
}

void TextWriter::line(std::string_view text) { text_ += fmt::format("{}\n", text); }

void TextWriter::figure(std::string_view label, std::string_view value, std::string_view note) {
  line(fmt::format("{:<22}{:>15}{}{}", label, value, note.empty() ? "" : "  ", note));
}

void TextWriter::table(const Rows& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string text;
    for (std::size_t i = 0; i < row.size(); ++i)
      text += fmt::format("{:<{}}", row[i], widths[i] + 2);
    line(text.substr(0, text.find_last_not_of(' ') + 1));
  }
}

void write_coverage(const Plan& plan, TextWriter& out) {
  if (coverage_of(plan).empty()) return;
  out.line(
      fmt::format("  The status {} only for {}{}.",
                  plan.status == Status::infeasible ? "holds" : "and the bound hold",
                  is_for_launcher(plan) ? "" : "these meshes: ", printable(coverage_of(plan))));
}

void write_bound(const Plan& plan, CostModel model, TextWriter& out) {
  const bool is_optimal = plan.status == Status::optimal;
  const std::string verdict = is_optimal
                                  ? "gap 0%: the plan is optimal"
                                  : fmt::format("gap {:.3g}%: no plan that fits is better by more",
                                                100 * gap_between(plan.cost, plan.lower_bound));
  out.figure("Lower bound", amount_text(plan.lower_bound, model),
             verdict + (coverage_of(plan).empty() ? ""
                        : is_for_launcher(plan)   ? ", of the layouts covered"
                                                  : ", on the meshes covered"));
  write_coverage(plan, out);
}

void write_peak(std::string_view label, const Plan& plan, TextWriter& out) {
  const auto peak = static_cast<double>(plan.peak_memory);
  const auto limit = static_cast<double>(plan.memory_limit);
  out.figure(label, bytes_text(peak),
             fmt::format("{} of the {} limit", share_text(peak, limit), bytes_text(limit)));
}

}  // namespace shardwright
