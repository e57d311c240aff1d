#include "io/report/report_page.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/json.hpp>
#include <map>
#include <set>

#include "base/interner.h"
#include "io/json/json.h"
#include "io/plan/figures_reader.h"
#include "io/report/timeline_data.h"
#include "plan/text/folding.h"
#include "plan/text/overview.h"
#include "report_parts.h"

namespace shardwright {
namespace {

namespace json = boost::json;

// For each weight, the parts of the pipeline that read it.
using ReadingParts = std::map<std::string, std::set<std::uint32_t>>;

ReadingParts reading_parts(const Sharding& sharding) {
  ReadingParts parts;
  if (sharding.parts.empty()) return parts;
  for (const PlacedTensor& weight : sharding.parameters) parts.try_emplace(weight.name);
  auto part = sharding.parts.begin();
  for (const PlacedOperator& op : sharding.operators) {
    for (const PlacedTensor& input : op.inputs) {
      if (const auto weight = parts.find(input.name); weight != parts.end())
        weight->second.insert(*part);
    }
    ++part;
  }
  return parts;
}

// Builds the table of weights and operators, with one row for the like entries of all layers. To
// keep the page small, rows point into one list of the distinct shapes and layouts. Without
// stages, the arguments called `parts` are empty.
class TableBuilder {
 public:
  void add_weights(const LazyList<PlacedTensor>& weights, const ReadingParts& parts) {
    for (const Fold<PlacedTensor>& fold : fold_tensors(weights)) {
      json::object& row = add_row(fold);
      row["type"] = "weight";
      row["outputs"] = numbers_of({&fold.first, 1});
      if (parts.empty()) continue;
      add_parts(fold.member_names, row, [&](const std::string& name) { return parts.at(name); });
    }
  }

  void add_operators(const LazyList<PlacedOperator>& operators,
                     std::span<const std::uint32_t> parts) {
    for (const Fold<PlacedOperator>& fold : fold_operators(operators)) {
      const PlacedOperator& op = fold.first;
      json::object& row = add_row(fold);
      row["type"] = op.type;
      row["inputs"] = numbers_of(op.inputs);
      row["outputs"] = numbers_of(op.outputs);
      if (op.fused_into) row["fused"] = true;
      if (op.is_recomputed) row["recomputed"] = true;
      if (!parts.empty()) add_parts(fold.members, row, [&](std::size_t i) { return parts[i]; });
    }
  }

  void move_into(json::object& data) {
    json::array tensors;
    for (std::uint32_t id = 0; id < looks_.size(); ++id) {
      const auto& [shape, layout, partial] = looks_[id];
      tensors.push_back({{"shape", json::value_from(shape)},
                         {"layout", json::value_from(layout)},
                         {"partial", json::value_from(partial)}});
    }
    data["looks"] = std::move(tensors);
    data["rows"] = std::move(rows_);
  }

 private:
  json::object& add_row(const auto& fold) {
    json::object& row = rows_.emplace_back(json::object{{"name", fold.name}}).as_object();
    if (fold.members.size() > 1) row["members"] = json::value_from(fold.member_names);
    return row;
  }

  static void add_parts(const auto& members, json::object& row, const auto& parts_of) {
    json::array& parts = row["parts"].emplace_array();
    for (const auto& member : members) parts.push_back(json::value_from(parts_of(member)));
  }

  json::array numbers_of(std::span<const PlacedTensor> tensors) {
    json::array numbers;
    for (const PlacedTensor& tensor : tensors) {
      numbers.push_back(
          looks_.intern({tensor.view.value_or(tensor.shape), tensor.layout, tensor.partial}));
    }
    return numbers;
  }

  Interner<std::tuple<Shape, std::vector<AxisNames>, AxisNames>> looks_;
  json::array rows_;
};

json::array overview_lines(const JsonField& document, const ModelPlan& model) {
  ModelPlan figures{.deployment = model.deployment, .dimensions = {}, .baselines = model.baselines};
  if (const auto field = document.find("breakdown")) figures.breakdown = read_breakdown(*field);
  if (const auto field = document.find("parallelism")) {
    figures.parallelism = read_parallelism(*field, model.deployment.mesh);
  }
  json::array lines;
  for (const OverviewLine& line : overview_of(figures)) {
    lines.push_back({{"label", line.label}, {"text", line.text}});
  }
  return lines;
}

void add_sharding_rows(const Sharding& sharding, TableBuilder& table) {
  const std::span<const std::uint32_t> parts = sharding.parts;
  table.add_weights(sharding.parameters, reading_parts(sharding));
  table.add_operators(sharding.operators, parts);
  table.add_operators(sharding.losses, parts.empty() ? parts : parts.last(sharding.losses.size()));
}

void add_schedule_data(const JsonField& document, const Schedule& schedule, json::object& data) {
  json::array& stages = data["stage_of_part"].emplace_array();
  for (std::uint32_t part = 0; part < schedule.part_count(); ++part) {
    stages.push_back(schedule.stage_of(part));
  }
  const std::optional<JsonField> pipeline = document.find("pipeline");
  data["timeline"] = pipeline ? timeline_data(*pipeline, schedule) : nullptr;
}

json::object data_of(const PlanFile& file) {
  json::object data = file.document().as_object();
  for (const std::string_view key : kLongListsOfPlan) data.erase(key);
  data.erase("strategies");
  data["overview"] = json::array();
  TableBuilder table;
  if (const auto* model = std::get_if<ModelPlan>(&file.plan().content)) {
    data["overview"] = overview_lines(JsonField(file.document()), *model);
    add_sharding_rows(model->sharding, table);
    if (const Schedule schedule = model->deployment.schedule(); schedule.stages > 1) {
      add_schedule_data(JsonField(file.document()), schedule, data);
    }
  }
  table.move_into(data);
  return data;
}

}  // namespace

std::string report_page(const PlanFile& file, std::string_view title) {
  json::object data = data_of(file);
  data["title"] = is_utf8(title) ? title : "plan";
  // With every "<" escaped, no name can end the script element that holds the data.
  const std::string text = boost::replace_all_copy(serialize(data), "<", "\\u003c");
  return std::string(kReportHead) + text + kReportTail;
}

}  // namespace shardwright
