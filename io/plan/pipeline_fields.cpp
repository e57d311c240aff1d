#include "io/plan/pipeline_fields.h"

#include <boost/json/value_from.hpp>

#include "io/plan/plan_fields.h"

namespace shardwright {
namespace {

namespace json = boost::json;

json::object part_object(const PipelineFigures::Part& part, std::uint32_t stage) {
  const PartActivities& seconds = part.seconds;
  json::object object{{"stage", stage},
                      {"forward_seconds", seconds.forward},
                      {"backward_seconds", seconds.backward + seconds.weight_gradient},
                      {"deferred_seconds", seconds.weight_gradient},
                      {"send_seconds", seconds.send},
                      {"send_back_seconds", seconds.send_back},
                      {"first_operator", part.first_operator},
                      {"layers", part.layers},
                      {"layers_recomputed", part.recomputed_layers},
                      {"receives", json::value_from(part.receives)}};
  if (part.first_layer) object["first_layer"] = *part.first_layer;
  return object;
}

json::object stage_object(const PipelineFigures::Stage& stage) {
  return {{"busy_seconds", stage.busy_seconds},
          {"update_seconds", stage.update_seconds},
          {"memory", memory_object(stage.memory)},
          {"bytes_sent", collectives_object(stage.bytes_sent)},
          {"bytes_handed_on", stage.bytes_handed_on},
          {"bytes_for_shared_weights", stage.bytes_for_shared_weights}};
}

}  // namespace

json::object pipeline_object(const PipelineFigures& figures, const Deployment& deployment) {
  const Schedule schedule = deployment.schedule();
  json::array parts;
  for (const PipelineFigures::Part& part : figures.parts) {
    parts.push_back(part_object(part, schedule.stage_of(parts.size())));
  }
  json::array peaks;
  json::array stages;
  for (const PipelineFigures::Stage& stage : figures.stages) {
    peaks.push_back(stage.peak_memory());
    stages.push_back(stage_object(stage));
  }
  return {{"stages", schedule.stages},
          {"chunks", schedule.chunks},
          {"schedule", name_of(schedule.kind)},
          {"micro_batches", schedule.micro_batches},
          {"makespan_seconds", figures.makespan_seconds},
          {"parts", parts},
          {"peak_memory", peaks},
          {"by_stage", stages}};
}

}  // namespace shardwright
