#include "io/runs/nccl_log.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <cmath>
#include <map>
#include <regex>
#include <utility>

#include "base/numbers.h"
#include "io/limits.h"
#include "io/stream/input_file.h"

namespace shardwright {
namespace {

using Words = std::vector<std::string>;

// The program's name without its underscores, and its collective.
using NcclTest = std::pair<std::string_view, std::optional<Collective>>;
constexpr std::array<NcclTest, 5> kNcclTests{{{"allreduce", Collective::all_reduce},
                                              {"allgather", Collective::all_gather},
                                              {"reducescatter", Collective::reduce_scatter},
                                              {"alltoall", Collective::all_to_all},
                                              {"sendrecv", std::nullopt}}};

std::optional<NcclTest> test_named_in(const std::string& text) {
  std::string letters = boost::to_lower_copy(text);
  std::erase_if(letters, boost::is_any_of("_-"));
  for (const NcclTest& test : kNcclTests) {
    if (letters.find(test.first) != std::string::npos) return test;
  }
  return std::nullopt;
}

// Without the tag that mpirun or srun may put in front, such as "[1,0]<stdout>:" or "0:".
Words words_of_line(const std::string& line) {
  static const std::regex kTag(R"(^\s*(\[\d+,\d+\]<stdout>|\d+):)");
  const std::string rest = boost::trim_copy(std::regex_replace(line, kTag, ""));
  Words words;
  return boost::split(words, rest, boost::is_space(), boost::token_compress_on);
}

class NcclLogReader {
 public:
  explicit NcclLogReader(const std::filesystem::path& path)
      : test_of_file_(test_named_in(path.filename().string())) {}

  NcclLog run(const std::string& text) {
    constexpr std::size_t kLongestLine = 1000;
    std::vector<std::string> lines;
    for (const std::string& line : boost::split(lines, text, boost::is_any_of("\n"))) {
      ++line_number_;
      if (line.size() <= kLongestLine) read_line(line, words_of_line(line));
    }
    end_table();
    if (log_.measurements.empty()) {
      throw InputError(
          "it has no results of nccl-tests on two or more devices; give all that a program such "
          "as all_reduce_perf has printed");
    }
    return std::move(log_);
  }

 private:
  void read_line(const std::string& line, const Words& words) {
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    if (boost::contains(line, "_perf") && !has("NCCL")) {
      end_table();
      program_ = has("concluded:") ? "" : line;
    } else if (has("nThread")) {
      end_table();
      hosts_.clear();
    } else if (has("Rank") && has("Pid") && has("device")) {
      read_device(words);
    } else if (has("size") && has("busbw")) {
      columns_.assign(std::ranges::find(words, "size"), words.end());
    } else if (!columns_.empty() && words.size() > 4 && parse_whole_number(words[0]) > 0) {
      read_result(words);
    }
  }

  // "#  Rank  0 Group  0 Pid 1887 on worker-1 device  0 [0x8d] NVIDIA H100 80GB HBM3"
  void read_device(const Words& words) {
    const auto device = std::ranges::find(words, "device");
    if (device == words.begin() || words.end() - device < 4) return;
    log_.most_devices_on_host = std::max(log_.most_devices_on_host, ++hosts_[device[-1]]);
    log_.device_name = boost::join(Words(device + 3, words.end()), " ");
  }

  double number_in(const Words& words, std::string_view column) const {
    // Some versions head the time "cputime".
    const auto heading = std::ranges::find_if(
        columns_, [&](const std::string& one) { return one.ends_with(column); });
    const std::size_t index = heading - columns_.begin();
    const auto number = index < words.size() ? parse_real_number(words[index]) : std::nullopt;
    if (number && std::isfinite(*number) && number >= 0) return *number;
    throw InputError(
        fmt::format("line {}: its {} is not a number; remove the line, or run the test again",
                    line_number_, column));
  }

  void read_result(const Words& words) {
    if (hosts_.empty()) {
      throw InputError(
          fmt::format("line {}: no devices are listed above it; keep the lines that start with '#'",
                      line_number_));
    }
    std::int64_t devices = 0;
    for (const auto& host : hosts_) devices += host.second;
    const double seconds = 1e-6 * number_in(words, "time");
    if (devices < 2 || seconds == 0) return;
    table_.push_back(
        {std::nullopt, devices, std::ssize(hosts_), number_in(words, "size"), seconds});
    last_result_ = words;
  }

  // Older versions do not print the program's name. But the bus bandwidth is a multiple of the
  // plain one that depends on the collective, and only a reduction has an operation.
  std::optional<NcclTest> test_by_last_result() const {
    const auto devices = static_cast<double>(table_.back().devices);
    const double passes = number_in(last_result_, "busbw") / number_in(last_result_, "algbw") *
                          devices / (devices - 1);
    const bool reduces = std::ranges::count(last_result_, "sum") > 0;
    if (reduces && std::abs(passes - 2) < 0.1) return kNcclTests[0];
    if (test_of_file_) return test_of_file_;
    if (reduces && std::abs(passes - 1) < 0.005) return kNcclTests[2];
    return std::nullopt;
  }

  void end_table() {
    if (table_.empty()) return;
    const std::optional<NcclTest> test =
        program_.empty() ? test_by_last_result() : test_named_in(program_);
    if (!test) {
      throw InputError(fmt::format(
          "line {}: the results above are of {}; give the output of all_reduce_perf, "
          "all_gather_perf, "
          "reduce_scatter_perf, alltoall_perf or sendrecv_perf, and put that in the file's name",
          line_number_,
          program_.empty() ? "an unnamed collective" : "a collective that no plan uses"));
    }
    for (TimedCollective timed : std::exchange(table_, {})) {
      timed.collective = test->second;
      log_.measurements.push_back(timed);
    }
    program_.clear();
  }

  std::optional<NcclTest> test_of_file_;
  std::string program_;                        // The latest line that names one.
  std::map<std::string, std::int64_t> hosts_;  // With their numbers of devices.
  Words columns_;
  std::vector<TimedCollective> table_;  // Their collective is not known yet.
  Words last_result_;
  std::size_t line_number_ = 0;
  NcclLog log_;
};

}  // namespace

NcclLog read_nccl_log(const std::filesystem::path& path) {
  return naming_file(path, [&] {
    InputFile file(path);
    std::string text = file.read_rest(kMostTableBytes);
    boost::replace_all(text, "\xC2\xA0", " ");  // A log copied from a web page has no-break spaces.
    return NcclLogReader(path).run(text);
  });
}

}  // namespace shardwright
