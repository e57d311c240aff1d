#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

#include <boost/algorithm/string.hpp>
#include "api/request/aliases.h"
#include "cli/completion.h"
#include "cli/parsed_arguments.h"
#include "io/settings/option_forms.h"
#include "io/settings/options_reader.h"
#include "io/stream/open_descriptor.h"

namespace shardwright {
namespace {

// Sets the fields of the options that were given, and returns whether there were any.
bool parse_into(auto& options, const Arguments& arguments) {
  bool is_any_given = false;
  for (const OptionRow& row : option_rows(options)) {
    const std::string name(row.name);
    is_any_given |= arguments.has(name);
    for (const std::string& text : arguments.list(name)) parse_option(row, text);
  }
  return is_any_given;
}

// The flag lists its choices in the order of the enumeration.
template <class Enum>
std::optional<Enum> chosen(const Arguments& arguments, const std::string& option) {
  const std::optional<std::size_t> index = arguments.choice(option);
  return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
}

// The command line overrides the --config file, also where it uses another name for an option.
ProblemOptions problem_options(const Arguments& arguments, const Communicator& ranks,
                               CostModel default_model = CostModel::time) {
  constexpr std::string_view kTiesLayers = "dp_algo_single_loop";
  ProblemOptions options;
  options.cost_model = default_model;
  if (const auto file = arguments.text("config")) options.mindspore = load_options(*file, ranks);
  for (const std::string& name : arguments.names()) reset_aliases_of(name, options.mindspore);
  if (arguments.has("tie-layers")) options.mindspore.set(kTiesLayers, true);
  parse_into(options, arguments);
  if (arguments.has("tie-layers") && !std::get<bool>(options.mindspore.get(kTiesLayers))) {
    throw InputError("--tie-layers contradicts dp_algo_single_loop=false; give only one of them");
  }
  return options;
}

InspectRequest inspect_request(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.files(1, 2);
  InspectRequest request;
  request.checkpoint = files.front();
  if (files.size() == 2) request.input = files.back();
  request.plan_path = arguments.text("output");
  return request;
}

SolveRequest solve_request(const Arguments& arguments, const Communicator& ranks) {
  SolveRequest request;
  request.input = arguments.files(1, 1).front();
  request.plan_path = arguments.text("output");
  request.problem = problem_options(arguments, ranks);
  parse_into(request.search, arguments);
  parse_into(request.training_run, arguments);
  if (CheckpointOptions checkpoint; parse_into(checkpoint, arguments))
    request.checkpoint = checkpoint;
  return request;
}

FrontierRequest frontier_request(const Arguments& arguments, const Communicator& ranks) {
  FrontierRequest request{solve_request(arguments, ranks)};
  if (const auto points = arguments.text("points")) {
    // A count that does not fit in an int stays out of range, which `resolve` reports.
    request.point_count = static_cast<int>(std::clamp<std::int64_t>(
        whole_number_for("points", *points), 0, std::numeric_limits<int>::max()));
  }
  return request;
}

ScalingRequest scaling_request(Arguments arguments, const Communicator& ranks) {
  std::vector<std::string> counts;
  boost::split(counts, arguments.required("devices"), boost::is_any_of(",; "),
               boost::token_compress_on);
  arguments.remove("devices");
  ScalingRequest request{solve_request(arguments, ranks), {}};
  for (const std::string& count : counts) {
    if (!count.empty()) request.device_counts.push_back(whole_number_for("devices", count));
  }
  return request;
}

ExportRequest export_request(const Arguments& arguments) {
  ExportRequest request;
  request.plan = arguments.files(1, 1).front();
  arguments.required("to");
  request.target = *chosen<ExportRequest::Target>(arguments, "to");
  request.form = chosen<ExportRequest::Form>(arguments, "form");
  request.output = arguments.required("output");
  request.model = arguments.text("model");
  request.names = arguments.text("names");
  return request;
}

RunsRequest runs_request(const std::string& table, const Arguments& arguments) {
  SearchOptions search;
  parse_into(search, arguments);
  return {table, arguments.text("output"), arguments.text("stack"), arguments.text("cluster"),
          search.threads};
}

Command predict_request(const Arguments& arguments, const Communicator& ranks) {
  const std::optional<std::string> table = arguments.text("runs");
  if (!table) {
    if (!arguments.has("from")) arguments.required("recipe");
    if (arguments.has("from") && arguments.has("recipe")) {
      throw InputError("--from and --recipe both give the layout; leave one out");
    }
    PredictRequest request{solve_request(arguments, ranks), arguments.text("recipe"),
                           arguments.text("from")};
    constexpr double kGapOfComparison = 0.02;
    if (!arguments.has("gap")) request.solve.search.gap = kGapOfComparison;
    return request;
  }
  arguments.files(0, 0);
  constexpr std::array kWithTable{"runs", "output", "stack", "cluster", "threads", "quiet"};
  for (const std::string& name : arguments.names()) {
    if (std::ranges::count(kWithTable, name) > 0) continue;
    throw InputError(
        fmt::format("with --runs, each row has its own options; leave out --{}", name));
  }
  return PredictRunsRequest{runs_request(*table, arguments)};
}

FitRequest fit_request(const Arguments& arguments) {
  const std::string& table = arguments.files(1, 1).front();
  arguments.required("output");
  return {runs_request(table, arguments), arguments.list("hold")};
}

CalibrateRequest calibrate_request(const Arguments& arguments) {
  const std::vector<std::string>& logs =
      arguments.files(0, std::numeric_limits<std::size_t>::max());
  return {arguments.required("output"), {logs.begin(), logs.end()}, arguments.text("cluster")};
}

Command command_from(std::string_view name, const Arguments& arguments, const Communicator& ranks) {
  if (name == "solve") return solve_request(arguments, ranks);
  if (name == "frontier") return frontier_request(arguments, ranks);
  if (name == "scaling") return scaling_request(arguments, ranks);
  if (name == "predict") return predict_request(arguments, ranks);
  if (name == "fit") return fit_request(arguments);
  if (name == "calibrate") return calibrate_request(arguments);
  if (name == "check")
    return CheckRequest{arguments.files(2, 2).front(), arguments.files(2, 2).back()};
  if (name == "inspect") return inspect_request(arguments);
  if (name == "report")
    return ReportRequest{arguments.files(1, 1).front(), arguments.required("output")};
  if (name == "export") return export_request(arguments);
  if (name == "completion")
    return PrintText{
        completion_script(arguments.files(0, 1).empty() ? "" : arguments.files(1, 1).front())};
  arguments.files(0, 0);
  if (name == "options") {
    SearchOptions search;
    parse_into(search, arguments);
    return PrintText{list_options(problem_options(arguments, ranks, CostModel::mindspore), search)};
  }
  return ReshardRequest{
      problem_options(arguments, ranks), arguments.required("shape"),
      arguments.text("to-shape"),        arguments.text("dtype").value_or("float32"),
      arguments.required("from"),        arguments.required("to"),
      arguments.text("partial")};
}

}  // namespace

Invocation parse_command_line(const std::vector<std::string>& words, const Communicator& ranks) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  const std::string first = words.empty() ? "" : words.front();
  if (first == "help" && words.size() > 1) return {PrintText{help_text(command_page(words[1]))}};
  if (first == "help" || first == "--help" || first == "-h") return {PrintText{help_text()}};
  if (has("--version")) return {PrintText{fmt::format("shardwright {}\n", version())}};
  const CommandPage& page = command_page(first);
  if (has("--help") || has("-h")) return {PrintText{help_text(page)}};
  const Arguments arguments(page, {words.begin() + 1, words.end()});
  const std::optional<std::string> output = arguments.text("output");
  return {command_from(page.name, arguments, ranks), arguments.has("quiet"),
          output && is_standard_output(*output)};
}

}  // namespace shardwright
