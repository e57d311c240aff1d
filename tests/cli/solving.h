#pragma once

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <boost/json.hpp>

#include "cli/arguments.h"
#include "model/graph/tensor.h"
#include "support/files.h"

// Small graphs, solved in this process from a command line.
namespace shardwright {

namespace json = boost::json;

// Graph JSON, an entry at a time.
class Net {
 public:
  Net& input(const std::string& name, const Shape& shape, const char* type = "float32") {
    return tensor(name, shape, type, false);
  }
  Net& weight(const std::string& name, const Shape& shape, const char* type = "float32") {
    return tensor(name, shape, type, true);
  }
  // `more` holds further fields, such as "\"strategy\": [[2, 4]]".
  Net& op(const std::string& name, const std::string& type, const std::vector<std::string>& inputs,
          const std::string& more = "") {
    json::object entry = json::parse(fmt::format("{{{}}}", more)).as_object();
    entry["name"] = name;
    entry["type"] = type;
    entry["inputs"] = json::value_from(inputs);
    operators_.push_back(entry);
    return *this;
  }
  Net& pinned(const std::string& name, const std::string& type,
              const std::vector<std::string>& inputs, const std::string& strategy,
              const std::string& attributes = "") {
    return op(name, type, inputs,
              fmt::format(R"("strategy": {}, "attrs": {{{}}})", strategy, attributes));
  }

  std::string text() const {
    return json::serialize(json::object{{"tensors", tensors_}, {"operators", operators_}});
  }

 private:
  Net& tensor(const std::string& name, const Shape& shape, const char* type, bool is_parameter) {
    tensors_.push_back({{"name", name},
                        {"shape", json::value_from(shape)},
                        {"dtype", type},
                        {"parameter", is_parameter}});
    return *this;
  }

  json::array tensors_;
  json::array operators_;
};

inline Command command_from(const std::string& line) {
  std::vector<std::string> words;
  boost::split(words, boost::trim_copy(line), boost::is_space(), boost::token_compress_on);
  return parse_command_line(words).command;
}

inline double number(const json::value& value) { return value.to_number<double>(); }

inline const json::object& named(const json::value& list, std::string_view name) {
  for (const json::value& entry : list.as_array()) {
    if (entry.at("name").as_string() == name) return entry.as_object();
  }
  throw std::runtime_error(fmt::format("the plan has no '{}'", name));
}

// Such as "[[8,1],[1,1]]".
inline std::string strategy_of(const json::object& plan, std::string_view op) {
  return json::serialize(named(plan.at("operators"), op).at("strategy"));
}

class SolvingTest : public FileTest {
 protected:
  // To optimality. A plan that is found must pass the check.
  json::object solve(const Net& net, const std::string& options) {
    auto request = std::get<SolveRequest>(command_from(
        fmt::format("solve graph.json --gap 0 --rounds 2000 --threads 1 {}", options)));
    request.input = write("graph.json", net.text());
    request.plan_path = path("plan.json");
    warnings.clear();
    request.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
    const Report report = Session().solve(request);
    summary = report.summary;
    if (has_plan(report.status)) Session().check(request.input, *request.plan_path);
    return json::parse(bytes_of(path("plan.json"))).as_object();
  }

  json::object solve_on(int devices, const Net& net, const std::string& options = "") {
    return solve(net, fmt::format("--cost-model mindspore --devices {} {}", devices, options));
  }

  // What the check says of the last plan, once that has been changed.
  std::string error_after(const std::function<void(json::value&)>& change) const {
    json::value plan = json::parse(bytes_of(path("plan.json")));
    change(plan);
    const std::filesystem::path changed = write("changed.json", json::serialize(plan));
    return error_of([&] { Session().check(path("graph.json"), changed); });
  }

  std::vector<std::string> warnings;
  std::string summary;
};

// Layers "h.0" and on, each a MatMul of a square weight and a ReLU.
inline Net stack(int layers, std::int64_t batch, std::int64_t width) {
  Net net;
  std::string x = "x";
  net.input(x, {batch, width});
  for (int i = 0; i < layers; ++i) {
    const auto name = [&](const char* part) { return fmt::format("h.{}.{}", i, part); };
    net.weight(name("w"), {width, width}).op(name("mm"), "MatMul", {x, name("w")});
    net.op(x = name("act"), "ReLU", {name("mm")});
  }
  return net;
}

}  // namespace shardwright
