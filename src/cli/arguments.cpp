#include "cli/arguments.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>

#include "api/request/options.h"
#include "base/numbers.h"
#include "cli/completion.h"
#include "cli/parsed_arguments.h"
#include "cost/training.h"
#include "io/settings/options_reader.h"
#include "io/stream/open_descriptor.h"

namespace shardwright {
namespace {

std::map<std::string, std::int64_t> parse_dimensions(const std::vector<std::string>& options) {
  std::map<std::string, std::int64_t> dimensions;
  for (const std::string& option : options) {
    std::vector<std::string> bindings;
    for (const std::string& binding : boost::split(bindings, option, boost::is_any_of(","))) {
      const std::size_t equals = binding.rfind('=');
      if (equals == std::string::npos) {
        throw InputError(fmt::format("--dim needs NAME=SIZE, such as batch=64, not '{}'", binding));
      }
      const std::string name = binding.substr(0, equals);
      if (!dimensions.emplace(name, whole_number_for("dim", binding.substr(equals + 1))).second) {
        throw InputError(fmt::format("--dim {} is given twice; give it once", name));
      }
    }
  }
  return dimensions;
}

// The flag lists its choices in the order of the enumeration.
template <class Enum>
std::optional<Enum> chosen(const Arguments& arguments, const std::string& option) {
  const std::optional<std::size_t> index = arguments.choice(option);
  return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
}

// One that is too large for an int is too large for its option, which says so later.
std::optional<int> small_count(const Arguments& arguments, const std::string& option) {
  const std::optional<std::int64_t> count = arguments.whole(option);
  if (!count) return std::nullopt;
  return static_cast<int>(std::clamp<std::int64_t>(*count, 0, std::numeric_limits<int>::max()));
}

// The command line overrides the file.
MindSporeOptions mindspore_options(const Arguments& arguments, const Communicator& ranks) {
  MindSporeOptions options;
  if (const auto file = arguments.text("config")) options = load_options(*file, ranks);
  for (const auto& [flag, name] : {std::pair{"memory", "device_memory_capacity"},
                                   {"phase", "run_phase"},
                                   {"epsilon", "enable_algo_approxi"},
                                   {"epsilon", "algo_approxi_epsilon"},
                                   {"tie-layers", "dp_algo_single_loop"}}) {
    if (arguments.has(flag)) options.reset(name);
  }
  if (arguments.has("tie-layers")) options.set("dp_algo_single_loop", true);
  for (const std::string& setting : arguments.list("set")) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) {
      throw InputError(
          fmt::format("--set needs NAME=VALUE, such as costmodel_beta=50, not '{}'", setting));
    }
    options.set_text(boost::trim_copy(setting.substr(0, equals)),
                     boost::trim_copy(setting.substr(equals + 1)));
  }
  if (arguments.has("tie-layers") && !std::get<bool>(options.get("dp_algo_single_loop"))) {
    throw InputError("--tie-layers contradicts dp_algo_single_loop=false; give only one of them");
  }
  return options;
}

StepOptions step_options(const Arguments& arguments) {
  StepOptions step{{},
                   {},
                   arguments.text("optimizer"),
                   arguments.text("precision"),
                   arguments.text("gradient-precision"),
                   arguments.list("pin"),
                   arguments.has("portable")};
  if (const auto when = arguments.text("recompute")) step.recompute = recompute_named(*when);
  if (arguments.text("micro-batches") == "auto") {
    step.micro_batches = StepOptions::kAuto;
    return step;
  }
  step.micro_batches = arguments.whole("micro-batches");
  if (step.micro_batches.value_or(1) < 1)
    throw InputError("--micro-batches must be 1 or more, or auto");
  return step;
}

ProblemOptions problem_options(const Arguments& arguments, const Communicator& ranks,
                               CostModel usual_model = CostModel::time) {
  ProblemOptions options;
  options.devices = arguments.whole("devices");
  options.mindspore = mindspore_options(arguments, ranks);
  options.step = step_options(arguments);
  options.mesh = arguments.text("mesh");
  options.cluster = arguments.text("cluster");
  options.dimensions = parse_dimensions(arguments.list("dim"));
  if (const auto memory = arguments.text("memory"))
    options.memory_limit_bytes = parse_bytes(*memory);
  options.phase = chosen<Phase>(arguments, "phase");
  options.cost_model = chosen<CostModel>(arguments, "cost-model").value_or(usual_model);
  return options;
}

std::optional<CheckpointOptions> checkpoint_options(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.text("checkpoint");
  for (const char* option : {"checkpoint-every", "stop-after"}) {
    if (path || !arguments.text(option)) continue;
    throw InputError(fmt::format("--{} needs a file to save to; add --checkpoint FILE", option));
  }
  if (!path) return std::nullopt;
  CheckpointOptions options;
  options.path = *path;
  options.every_seconds = arguments.real("checkpoint-every").value_or(options.every_seconds);
  options.stop_after_seconds = arguments.real("stop-after");
  return options;
}

SearchOptions search_options(const Arguments& arguments) {
  SearchOptions search;
  search.gap = arguments.real("gap").value_or(search.gap);
  search.time_limit_seconds = arguments.real("time-limit");
  search.rounds = arguments.whole("rounds");
  search.epsilon = arguments.real("epsilon");
  if (const std::optional<std::int64_t> seed = arguments.whole("seed")) {
    if (*seed < 0)
      throw InputError(fmt::format("--seed needs a whole number of 0 or more, not '{}'", *seed));
    search.seed = *seed;
  }
  search.threads = small_count(arguments, "threads");
  return search;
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
  request.checkpoint = checkpoint_options(arguments);
  request.search = search_options(arguments);
  return request;
}

FrontierRequest frontier_request(const Arguments& arguments, const Communicator& ranks) {
  FrontierRequest request{solve_request(arguments, ranks)};
  request.point_count = small_count(arguments, "points").value_or(request.point_count);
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

Command command_from(std::string_view name, const Arguments& arguments, const Communicator& ranks) {
  if (name == "solve") return solve_request(arguments, ranks);
  if (name == "frontier") return frontier_request(arguments, ranks);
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
  if (name == "calibrate") return CalibrateRequest{arguments.required("output")};
  if (name == "options") {
    return PrintText{list_options(problem_options(arguments, ranks, CostModel::mindspore),
                                  search_options(arguments))};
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

std::int64_t parse_bytes(std::string_view text) {
  if (const auto bytes = parse_whole_number(text); bytes >= 1 && bytes < 0x1p62) return *bytes;
  double amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount);
  const std::string unit = boost::to_lower_copy(boost::trim_copy(std::string(end, text.end())));
  constexpr std::string_view kPrefixes = "kmgtp";
  const std::size_t prefix = unit.empty() ? std::string::npos : kPrefixes.find(unit.front());
  const std::string rest = prefix == std::string::npos ? unit : unit.substr(1);
  if (prefix != std::string::npos) amount *= std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
  const bool is_unit =
      rest.empty() || rest == "b" || (prefix != std::string::npos && (rest == "i" || rest == "ib"));
  if (error == std::errc() && is_unit && amount >= 1 && amount < 0x1p62) {
    return static_cast<std::int64_t>(amount);
  }
  throw InputError(fmt::format("--memory needs a size such as 80GiB or 500MB, not '{}'", text));
}

}  // namespace shardwright
