#include "io/json/json_text.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_setting.h"
#include "io/stream/output_file.h"

namespace shardwright {
namespace {

JsonObject run_object(const Run& run) {
  JsonObject phases;
  for (const auto& phase : run.phase_seconds) phases.add(phase.first, phase.second);
  JsonObject eliminations;
  for (const NamedElimination& shape : kNamedEliminations) {
    eliminations.add(shape.name, run.eliminations.*shape.count);
  }
  std::vector<JsonObject> history;
  for (const Milestone& milestone : run.history) {
    JsonObject& entry = history.emplace_back().add("seconds", milestone.seconds);
    if (milestone.cost) entry.add("cost", *milestone.cost);
    entry.add("lower_bound", milestone.lower_bound);
  }
  JsonObject object;
  object.add("seconds", run.seconds).add("rounds", run.rounds).add("first_round", run.first_round);
  object.add("ranks", run.nodes_costed.size()).add("threads", run.threads);
  object.add("regions", run.regions).add("nodes_costed_by_rank", run.nodes_costed);
  object.add("nodes_searched_by_rank", run.nodes_searched).add("phase_seconds", phases);
  object.add("strategies_dominated", run.strategies_dominated);
  return object.add("eliminations", eliminations).add("history", history);
}

// With each field, and each element of a list, on a line of its own.
class PlanWriter final : public FieldSink {
 public:
  PlanWriter(const Plan& plan, std::ostream& out) : plan_(plan), out_(out) {}

  void run() {
    out_ << "{\"format\": " << to_json(kPlanFormat);
    member("status", name_of(plan_.status));
    if (!has_plan(plan_.status)) member("reason", plan_.reason);
    if (has_plan(plan_.status)) member("cost", plan_.cost);
    if (plan_.status != Status::infeasible) member("lower_bound", plan_.lower_bound);
    if (has_plan(plan_.status)) member("peak_memory", plan_.peak_memory);
    if (plan_.memory_limit != kNoMemoryLimit) member("memory_limit", plan_.memory_limit);
    std::visit([&](const auto& content) { write(content); }, plan_.content);
    member("run", run_object(plan_.run));
    out_ << "}\n";
  }

  void field(std::string_view key, const std::string& value) override {
    out_ << ",\n " << to_json(key) << ": " << value;
  }

  void list(std::string_view key, std::size_t size,
            const std::function<std::string(std::size_t)>& element) override {
    field(key, "[");
    for (std::size_t i = 0; i < size; ++i) out_ << (i == 0 ? "\n  " : ",\n  ") << element(i);
    out_ << "]";
  }

 private:
  void member(std::string_view key, const auto& value) { field(key, to_json(value)); }

  void write(const ContestPlan& contest) {
    if (contest.memory_option)
      member("options", JsonObject().add("memory", *contest.memory_option));
    if (has_plan(plan_.status)) member("strategies", contest.strategies);
  }

  void write(const ModelPlan& model) {
    emit_setting(model, *this);
    emit_alternatives(model, *this);
    if (has_plan(plan_.status)) emit_choices(model, *this);
  }

  const Plan& plan_;
  std::ostream& out_;
};

}  // namespace

void write_plan(const Plan& plan, const std::filesystem::path& path) {
  write_file(path, [&](std::ostream& out) { PlanWriter(plan, out).run(); });
}

}  // namespace shardwright
