// Uses every name in the headers of this release. It is never changed, and must always build and
// end with status 0:
//   program INPUTS_FOLDER
#include <shardwright/shardwright.h>

#include <cstdlib>
#include <iostream>

namespace {

namespace sw = shardwright;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "not true: " << what << '\n';
  std::exit(1);
}

void use_mindspore_options(const std::filesystem::path& inputs) {
  using Value = sw::MindSporeOptions::Value;
  sw::MindSporeOptions options;
  options.load(inputs / "options-1.txt");
  options.set("costmodel_gamma", 0.5);
  options.set_text("costmodel_alpha", "2");
  expect(options.get("costmodel_beta") == Value(50.0), "an option is loaded");
  expect(options.get("costmodel_alpha", sw::CostModel::time) == Value(2.0), "an option is set");
  options.reset("costmodel_gamma");
  const sw::MindSporeOptions::Values given = options.given();
  expect(given.size() == 3, "one option is reset");
  options.reset();
  expect(options.given().empty(), "all options are reset");
}

sw::SolveRequest request_with_every_field(const std::filesystem::path& inputs) {
  sw::SolveRequest request;
  request.input = inputs / "llama.json";
  request.plan_path = "plan.json";
  request.problem = {.mesh = "data=2,model=2",
                     .cluster = "h100",
                     .memory_limit_bytes = 400 << 20,
                     .dimensions = {{"batch", 8}, {"sequence", 2048}},
                     .phase = sw::Phase::training,
                     .cost_model = sw::CostModel::time,
                     .devices = 4,
                     .mindspore = {},
                     .step = {.micro_batches = 1,
                              .recompute = sw::Recompute::by_layer,
                              .optimizer = "adam",
                              .precision = "bf16",
                              .gradient_precision = "bf16",
                              .pins = {"input_ids=data,_"},
                              .portable = false}};
  request.search = {
      .gap = 0, .time_limit_seconds = 600, .rounds = 3, .epsilon = 0.1, .seed = 2, .threads = 1};
  request.checkpoint = {{.path = "search.h5", .every_seconds = 60, .stop_after_seconds = 0}};
  return request;
}

void solve_and_resume(const sw::Session& session, sw::SolveRequest request) {
  const std::atomic<bool> stop = false;
  sw::Progress last;
  request.stop_request = &stop;
  request.on_progress = [&](const sw::Progress& progress) { last = progress; };
  request.on_warning = [](const std::string& warning) { std::cerr << warning << '\n'; };
  expect(session.solve(request).is_unfinished, "a search stops when told to");
  request.checkpoint->stop_after_seconds.reset();
  const sw::Report report = session.solve(request);
  expect(has_plan(report.status) && !report.is_unfinished, "it resumes to a plan");
  expect(!report.summary.empty(), "it has a summary");
  expect(last.rounds == 3 && last.elapsed_seconds > 0 && !last.text.empty(), "it shows progress");
  expect(last.cost && last.lower_bound <= *last.cost, "its bound is below its cost");
  expect(session.check(request.input, "plan.json").status == report.status, "its plan is valid");
  const sw::InspectRequest inspection{.checkpoint = "search.h5",
                                      .input = request.input,
                                      .plan_path = "inspected.json",
                                      .on_warning = request.on_warning};
  expect(session.inspect(inspection).status == report.status, "its checkpoint has the plan");
}

void fail_in_both_ways(const sw::Session& session, const std::filesystem::path& inputs) {
  sw::SolveRequest request;
  request.input = inputs / "mlp.graph.json";
  request.problem.devices = 2;
  request.problem.dimensions["batch"] = 8;
  request.problem.step.micro_batches = sw::StepOptions::kAuto;
  request.problem.memory_limit_bytes = 1;
  expect(session.solve(request).status == sw::Status::infeasible, "nothing fits in a byte");
  request.input = "missing.json";
  try {
    session.solve(request);
    session.abort(1);
  } catch (const sw::InputError& error) {
    expect(std::string(error.what()).starts_with("missing.json"), "an error names the file");
  }
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2 && !sw::version().empty(), "there are inputs and a version");
  const sw::Session world;
  use_mindspore_options(argv[1]);
  solve_and_resume(world, request_with_every_field(argv[1]));
  fail_in_both_ways(world, argv[1]);
  return world.rank();
}
