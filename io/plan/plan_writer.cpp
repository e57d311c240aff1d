#include <fmt/format.h>
#include <tbb/task_arena.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value_from.hpp>
#include <ostream>
#include <sstream>

#include "io/json/json_printer.h"
#include "io/plan/plan_fields.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_hdf5.h"
#include "io/plan/plan_setting.h"
#include "io/stream/output_file.h"
#include "partition/mpi/share_out.h"

namespace shardwright {
namespace {

namespace json = boost::json;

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

// A chunk's entries, each on a line of its own, with commas between them.
std::string text_of_chunk(const FieldSink::ChunkMaker& make_chunk, std::size_t chunk) {
  json::monotonic_resource storage;
  std::string text;
  for (const json::value& entry : make_chunk(chunk, &storage)) {
    text += text.empty() ? "\n  " : ",\n  ";
    append_json_text(entry, text);
  }
  return text;
}

// Puts each field on a line of its own. All ranks run it, but only rank 0's stream is written to.
class PlanWriter final : public FieldSink {
 public:
  // With `packed`, this rank's share of the long lists goes there, and they are left empty in the
  // text.
  PlanWriter(const Plan& plan, const Communicator& ranks, std::ostream& out,
             JsonLists* packed = nullptr)
      : plan_(plan), ranks_(ranks), out_(out), packed_(packed) {}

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

  void list(std::string_view key, std::size_t size, const ChunkMaker& make_chunk) override {
    begin_field(key);
    out_ << '[';
    const std::size_t count = chunk_count_of(size);
    if (packed_ != nullptr && std::ranges::count(kLongListsOfPlan, key) > 0) {
      const auto pack_chunk = [&](std::size_t chunk) {
        return pack_text(fmt::format("[{}]", text_of_chunk(make_chunk, chunk)));
      };
      (*packed_)[std::string(key)] = {size, work_on_share(count, ranks_, pack_chunk)};
    } else {
      write_chunks(count, make_chunk, count > 1 ? ranks_ : Communicator());
    }
    out_ << ']';
  }

 private:
  // The chunks are made in batches, a few for each thread, so that no rank holds much of the text.
  void write_chunks(std::size_t count, const ChunkMaker& make_chunk, const Communicator& makers) {
    constexpr std::int64_t kChunksForThread = 4;
    std::int64_t batch = kChunksForThread * tbb::this_task_arena::max_concurrency();
    makers.all_reduce_sum({&batch, 1});
    std::size_t written = 0;
    const auto write = [&](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) out_ << (written++ == 0 ? "" : ",") << text;
    };
    for (std::size_t first = 0; first < count; first += batch) {
      const auto make_text = [&](std::size_t i) { return text_of_chunk(make_chunk, first + i); };
      const std::size_t size = std::min<std::size_t>(batch, count - first);
      makers.gather_in_turn(work_on_share(size, makers, make_text), write);
    }
  }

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
  const Communicator& ranks_;
  std::ostream& out_;
  JsonLists* packed_;
};

// All ranks run `write`, and what it writes on rank 0 goes into the file.
void write_on_first_rank(const std::filesystem::path& path, const Communicator& ranks,
                         const std::function<void(std::ostream&)>& write) {
  bool has_run = false;
  const auto run_writer = [&](std::ostream& out) {
    if (!std::exchange(has_run, true)) write(out);
  };
  std::ostream nowhere(nullptr);
  if (ranks.rank() > 0) return run_writer(nowhere);
  try {
    write_file(path, run_writer);
  } catch (const InputError&) {
    // The other ranks wait to hand over their chunks, even if the file could not be opened.
    if (ranks.size() > 1) run_writer(nowhere);
    throw;
  }
}

void write_as_hdf5(const Plan& plan, const std::filesystem::path& path, const Communicator& ranks) {
  std::ostringstream outline;
  JsonLists lists;
  PlanWriter(plan, ranks, outline, &lists).run();
  Hdf5PlanWriter writer(outline.view(), std::move(lists), ranks);
  write_on_first_rank(path, ranks, [&](std::ostream& out) { writer.write(out); });
}

void write_as_json(const Plan& plan, const std::filesystem::path& path, const Communicator& ranks) {
  write_on_first_rank(path, ranks, [&](std::ostream& out) { PlanWriter(plan, ranks, out).run(); });
}

}  // namespace

void write_plan(const Plan& plan, const std::filesystem::path& path, const Communicator& ranks) {
  const std::string extension = path.extension();
  const bool wants_hdf5 = boost::iequals(extension, ".h5") || boost::iequals(extension, ".hdf5");
  ranks.fail_together(
      [&] { wants_hdf5 ? write_as_hdf5(plan, path, ranks) : write_as_json(plan, path, ranks); });
}

}  // namespace shardwright
