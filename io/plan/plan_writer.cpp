#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value_from.hpp>
#include <ostream>

#include "io/json/json_printer.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"
#include "io/stream/output_file.h"

namespace shardwright {
namespace {

namespace json = boost::json;

constexpr std::size_t kEntryBytes = 16384;  // A larger entry of a list goes on to the heap.

json::value amount_value(const Amount& amount) {
  return std::visit([](auto number) { return json::value(number); }, amount);
}

json::object run_object(const Run& run) {
  json::object phases;
  for (const auto& phase : run.phase_seconds) phases[phase.first] = phase.second;
  json::object eliminations;
  for (const NamedElimination& shape : kNamedEliminations) {
    eliminations[shape.name] = run.eliminations.*shape.count;
  }
  json::array history;
  for (const Milestone& milestone : run.history) {
    json::object& entry = history.emplace_back(json::object()).get_object();
    entry["seconds"] = milestone.seconds;
    if (milestone.cost) entry["cost"] = *milestone.cost;
    entry["lower_bound"] = milestone.lower_bound;
  }
  return {{"seconds", run.seconds},
          {"rounds", run.rounds},
          {"first_round", run.first_round},
          {"ranks", run.nodes_costed.size()},
          {"threads", run.threads},
          {"regions", run.regions},
          {"nodes_costed_by_rank", json::value_from(run.nodes_costed)},
          {"nodes_searched_by_rank", json::value_from(run.nodes_searched)},
          {"phase_seconds", phases},
          {"strategies_dominated", run.strategies_dominated},
          {"layouts_bounded", run.layouts_bounded},
          {"layouts_priced", run.layouts_priced},
          {"eliminations", eliminations},
          {"history", history}};
}

// Puts each field, and each entry of a list, on a line of its own.
class PlanWriter final : public FieldSink {
 public:
  PlanWriter(const Plan& plan, std::ostream& out) : plan_(plan), out_(out) {}

  void run() {
    const auto* model = std::get_if<ModelPlan>(&plan_.content);
    const bool has_stages = model != nullptr && model->deployment.pipeline.stages > 1;
    out_ << "{\"format\": "
         << json_text(json::string(has_stages ? kPipelinedPlanFormat : kPlanFormat));
    field("status", json::string(name_of(plan_.status)));
    if (!has_plan(plan_.status)) field("reason", json::string(plan_.reason));
    if (plan_.has_choices()) field("cost", amount_value(plan_.cost));
    if (plan_.status != Status::infeasible) field("lower_bound", amount_value(plan_.lower_bound));
    if (plan_.has_choices()) field("peak_memory", plan_.peak_memory);
    if (plan_.memory_limit != kNoMemoryLimit) field("memory_limit", plan_.memory_limit);
    std::visit([&](const auto& content) { write(content); }, plan_.content);
    field("run", run_object(plan_.run));
    out_ << "}\n";
  }

  void field(std::string_view key, const json::value& value) override {
    begin_field(key);
    out_ << json_text(value);
  }

  void list(std::string_view key, std::size_t size, const EntryMaker& entry) override {
    begin_field(key);
    out_ << '[';
    std::array<unsigned char, kEntryBytes> buffer{};
    for (std::size_t i = 0; i < size; ++i) {
      json::monotonic_resource storage(buffer.data(), buffer.size());
      out_ << (i == 0 ? "\n  " : ",\n  ") << json_text(entry(i, &storage));
    }
    out_ << ']';
  }

 private:
  void begin_field(std::string_view key) { out_ << ",\n " << json_text(json::string(key)) << ": "; }

  void write(const ContestPlan& contest) {
    if (contest.memory_option) field("options", json::object{{"memory", *contest.memory_option}});
    if (has_plan(plan_.status)) field("strategies", json::value_from(contest.strategies));
  }

  void write(const ModelPlan& model) {
    emit_setting(model, *this);
    emit_alternatives(model, *this);
    if (plan_.has_choices()) emit_choices(model, *this);
  }

  const Plan& plan_;
  std::ostream& out_;
};

}  // namespace

void write_plan(const Plan& plan, const std::filesystem::path& path) {
  write_file(path, [&](std::ostream& out) { PlanWriter(plan, out).run(); });
}

}  // namespace shardwright
