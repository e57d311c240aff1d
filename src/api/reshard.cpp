#include "api/reshard.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <charconv>

#include "base/printable.h"
#include "cost/time/resharding_planner.h"
#include "io/settings/cluster_file.h"
#include "layout/layout_text.h"
#include "mindspore/options/remarks.h"
#include "mindspore/plan/redistribution_text.h"
#include "plan/entries.h"
#include "plan/text/text.h"

namespace shardwright {
namespace {

auto naming_option(std::string_view option, const std::string& text, const auto& parse) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{} '{}': {}", option, text, error.what()));
  }
}

Shape parse_numbers(const std::string& text) {
  Shape numbers;
  for (const std::string& word : split_list(text, ",x")) {
    const char* const last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, numbers.emplace_back());
    if (error == std::errc() && end == last) continue;
    throw InputError(fmt::format("'{}' is no whole number; write a list such as 512,4096", word));
  }
  return numbers;
}

Shape parse_shape(const std::string& text) {
  Shape shape = parse_numbers(text);
  if (element_count(shape) == 0) throw InputError("it has no elements; give sizes of 1 or more");
  return shape;
}

Layout parse_layout(const std::string& text, const Shape& shape, const Mesh& mesh, AxisSet& taken) {
  const std::vector<AxisSet> dimensions = parse_dimensions(text, mesh, taken);
  if (!suits_rank(dimensions, shape.size())) {
    throw InputError(fmt::format("the shape has {}; write an entry for each, as in data+model,_",
                                 plural(std::ssize(shape), "dimension")));
  }
  Layout layout;
  for (Layout::Role i = 0; i < std::ssize(dimensions); ++i) layout = layout.with(dimensions[i], i);
  if (can_split(shape, layout, mesh)) return layout;
  throw InputError("it cuts a dimension into more pieces than that has elements; use fewer axes");
}

std::string timed_steps_text(const std::vector<PlannedStep>& steps, std::size_t rank,
                             const Network& network) {
  const Mesh& mesh = network.mesh();
  const auto names = [&](AxisSet axes) {
    return printable(fmt::format("{}", fmt::join(mesh.names_of(axes), "+")));
  };
  TextWriter::Rows rows{
      {"Step", "Over", "Layout after", "Partial over", "Sent per device", "Predicted"}};
  double seconds = 0;
  for (const PlannedStep& step : steps) {
    rows.push_back({std::string(name_of(step.transfer.collective)), names(step.transfer.axes),
                    printable(layout_text(axis_names(step.result, rank, mesh))),
                    names(step.result.axes_of(Layout::kPartial)),
                    bytes_text(network.bytes_sent(step.transfer)), seconds_text(step.seconds)});
    seconds += step.seconds;
  }
  TextWriter out;
  steps.empty() ? out.line("No steps: the layouts are the same.") : out.table(rows);
  out.line();
  out.figure("Predicted time", seconds_text(seconds));
  return out.text();
}

std::string reshard_by_time(const ReshardRequest& request, const Shape& shape,
                            double element_bytes) {
  if (!request.problem.mesh) throw InputError("give a mesh, as in --mesh data=32,model=8");
  if (request.new_shape) throw InputError("--to-shape needs --cost-model mindspore");
  const Network network(Mesh::parse(*request.problem.mesh),
                        load_cluster(request.problem.cluster.value_or("h100")));
  const auto layout_in = [&](std::string_view option, const std::string& text, AxisSet& taken) {
    return naming_option(option, text, [&](const std::string& given) {
      return parse_layout(given, shape, network.mesh(), taken);
    });
  };
  AxisSet source_axes = 0;
  AxisSet target_axes = 0;
  const Layout from = layout_in("from", request.from, source_axes);
  const Layout to = layout_in("to", request.to, target_axes);
  const AxisSet partial =
      naming_option("partial", request.partial_axes.value_or(""), [&](const std::string& given) {
        return parse_axes(given, network.mesh(), source_axes, false);
      });
  const ReshardingPlanner planner(shape, element_bytes, network);
  return timed_steps_text(
      planner.steps(planner.id_of(from.with(partial, Layout::kPartial)), planner.id_of(to)),
      shape.size(), network);
}

GridLayout parse_grid_layout(const std::string& text, const Shape& shape) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) {
    throw InputError("write the device matrix and the tensor map, as in 2,4:1,-1");
  }
  const Shape matrix = parse_numbers(text.substr(0, colon));
  const Shape map = parse_numbers(text.substr(colon + 1));
  GridLayout layout{
      {matrix.begin(), matrix.end()}, {map.begin(), map.end()}, {shape.begin(), shape.end()}};
  expect_valid(layout);
  return layout;
}

std::string reshard_as_mindspore(const ReshardRequest& request, const Shape& shape,
                                 ElementType type) {
  if (request.problem.mesh || request.problem.cluster || request.partial_axes) {
    throw InputError("--mesh, --cluster and --partial need --cost-model time");
  }
  const Shape new_shape =
      request.new_shape ? naming_option("to-shape", *request.new_shape, parse_shape) : shape;
  if (element_count(new_shape) != element_count(shape)) {
    throw InputError("--shape and --to-shape differ in their number of elements; correct one");
  }
  const GridLayout from = naming_option("from", request.from, [&](const std::string& text) {
    return parse_grid_layout(text, shape);
  });
  const GridLayout to = naming_option("to", request.to, [&](const std::string& text) {
    return parse_grid_layout(text, new_shape);
  });
  if (from.device_count() != to.device_count()) {
    throw InputError("--from and --to differ in their number of devices; correct a device matrix");
  }
  const OptionValues options = values_of(request.problem.mindspore, CostModel::mindspore);
  return mindspore::redistribution_text(from, to, type, options);
}

}  // namespace

std::string describe_resharding(const ReshardRequest& request, const Warn& warn) {
  const Shape shape = naming_option("shape", request.shape, parse_shape);
  const ElementType type = naming_option("dtype", request.element_type, element_type_named);
  const ProblemOptions& problem = request.problem;
  for (const std::string& warning : idle_option_warnings(problem.mindspore, problem.cost_model)) {
    warn(warning);
  }
  return problem.cost_model == CostModel::time ? reshard_by_time(request, shape, type.bits / 8.0)
                                               : reshard_as_mindspore(request, shape, type);
}

}  // namespace shardwright
