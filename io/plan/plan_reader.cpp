#include <fmt/format.h>

#include <functional>
#include <utility>

#include "io/json/json.h"
#include "io/json/json_printer.h"
#include "io/limits.h"
#include "io/plan/figures_reader.h"
#include "io/plan/plan_file.h"
#include "io/plan/plan_hdf5.h"
#include "io/plan/plan_setting.h"
#include "partition/mpi/share_out.h"

namespace shardwright {
namespace {

using SharedDocument = std::shared_ptr<const JsonDocument>;

auto tensor_reader(std::string_view name_key, std::string_view partial_key) {
  return [name_key, partial_key](const JsonField& field) {
    PlacedTensor tensor{field[name_key].text(),
                        field["shape"].integers(),
                        {},
                        read_each(field["layout"], std::mem_fn(&JsonField::texts)),
                        {}};
    if (const auto view = field.find("view")) tensor.view = view->integers();
    if (const auto partial = field.find(partial_key)) tensor.partial = partial->texts();
    if (const auto flag = field.find("recomputed")) tensor.is_recomputed = flag->flag();
    if (const auto matrix = field.find("device_matrix")) {
      tensor.grid = {matrix->integers(), field["tensor_map"].integers()};
    }
    return tensor;
  };
}

PlacedOperator read_placed_operator(const JsonField& field) {
  PlacedOperator op{field["name"].text(), field["type"].text(),
                    read_each(field["strategy"], std::mem_fn(&JsonField::integers)),
                    read_each(field["inputs"], tensor_reader("tensor", "partial")),
                    read_each(field["outputs"], tensor_reader("tensor", "partial"))};
  if (const auto last = field.find("fused_into")) op.fused_into = last->text();
  if (const auto flag = field.find("recomputed")) op.is_recomputed = flag->flag();
  return op;
}

auto read_lazily(const SharedDocument& document, std::string_view key, const auto& read) {
  const JsonList& list = document->list(key);
  using Entry = decltype(read(JsonField(document->outline)));
  return LazyList<Entry>(list.size, [document, &list, key, read](ChunkRange range) {
    return list.read_chunk(key, range.first / kChunkLength, read);
  });
}

void read_each_entry(const Sharding& sharding, const Communicator& ranks) {
  const auto read = [&](const auto& list) {
    for_each_in_share(list.chunk_count(), ranks, [&](std::size_t chunk) { list.chunk(chunk); });
  };
  read(sharding.operators);
  read(sharding.losses);
  read(sharding.tensors);
  read(sharding.parameters);
}

std::vector<std::uint32_t> read_parts(const JsonDocument& document, std::int64_t part_count,
                                      const Communicator& ranks) {
  const auto read_part = [&](const JsonField& op) {
    const std::int64_t part = op["part"].integer();
    if (part < 0 || part >= part_count) {
      op["part"].reject("the number of one of the pipeline's parts");
    }
    return static_cast<std::uint32_t>(part);
  };
  std::vector<std::uint32_t> parts;
  for (const std::string_view key : {"operators", "losses"}) {
    const JsonList& list = document.list(key);
    const auto read_chunk = [&](std::size_t chunk) {
      return list.read_chunk(key, chunk, read_part);
    };
    std::ranges::copy(share_out_and_join(list.packed_chunks.size(), ranks, read_chunk),
                      std::back_inserter(parts));
  }
  return parts;
}

void read_model_plan(const SharedDocument& whole, const Communicator& ranks, Plan& plan) {
  const JsonField document(whole->outline);
  ModelPlan& model = plan.content.emplace<ModelPlan>(ModelPlan{read_deployment(document), {}});
  for (const auto& entry : document["options"]["dimensions"].members()) {
    model.dimensions[entry.first] = entry.second.count();
  }
  const bool has_stages = model.deployment.pipeline.stages > 1;
  if (const auto format = has_stages ? kPipelinedPlanFormat : kPlanFormat;
      document["format"].text() != format) {
    document["format"].reject(
        fmt::format(R"("{}" for a plan {} stages)", format, has_stages ? "with" : "without"));
  }
  read_alternatives(document, model);
  if (plan.status != Status::infeasible) plan.lower_bound = document["lower_bound"].number();
  if (const auto recipe = document.find("given_recipe")) model.given_recipe = recipe->text();
  if (const auto run = document.find("training_run")) {
    model.run_options.tokens = (*run)["tokens"].positive_integer();
    if (const auto price = run->find("price")) model.run_options.price = price->number();
  }
  if (!plan.has_choices()) return;
  plan.peak_memory = document["peak_memory"].integer();
  plan.cost = document["cost"].number();
  model.sharding = {read_lazily(whole, "operators", &read_placed_operator),
                    read_lazily(whole, "losses", &read_placed_operator),
                    read_lazily(whole, "tensors", tensor_reader("name", "gradient_partial")),
                    read_lazily(whole, "parameters", tensor_reader("name", "optimizer_axes"))};
  if (!has_stages) return;
  try {
    model.sharding.parts = read_parts(*whole, model.deployment.schedule().part_count(), ranks);
  } catch (const InputError&) {
    read_each_entry(model.sharding, ranks);  // An entry may lack more than its part.
    throw;
  }
}

void read_contest_plan(const JsonField& document, Plan& plan) {
  plan.peak_memory = document["peak_memory"].integer();
  plan.cost = document["cost"].integer();
  plan.lower_bound = document["lower_bound"].integer();
  ContestPlan contest;
  if (const auto options = document.find("options")) {
    contest.memory_option = (*options)["memory"].integer();
  }
  contest.strategies = read_each(document["strategies"], [](const JsonField& field) {
    if (!std::in_range<Strategy>(field.integer())) field.reject("the number of a strategy");
    return static_cast<Strategy>(field.integer());
  });
  plan.content = std::move(contest);
}

Plan read_document(const SharedDocument& whole, const Communicator& ranks) {
  const JsonField document(whole->outline);
  const auto format = document.find("format");
  if (!format) throw InputError("this is not a plan; give the file that `solve -o` wrote");
  if (format->text() != kPlanFormat && format->text() != kPipelinedPlanFormat) {
    format->reject(fmt::format(R"("{}" or "{}" for this version of Shardwright)", kPlanFormat,
                               kPipelinedPlanFormat));
  }
  Plan plan;
  plan.status = read_status(document["status"]);
  if (!has_plan(plan.status)) plan.reason = document["reason"].text();
  if (const auto limit = document.find("memory_limit")) plan.memory_limit = limit->integer();
  if (document.find("mesh")) {
    read_model_plan(whole, ranks, plan);
  } else if (has_plan(plan.status)) {
    read_contest_plan(document, plan);
  }
  return plan;
}

JsonDocument parse_plan(InputFile& file) {
  if (is_hdf5(file.peek())) return plan_from_hdf5(file.read_rest(kMostDocumentBytes));
  return parse_json_document(file, kLongListsOfPlan, kMostDocumentBytes);
}

// Only rank 0 has the document at first.
void copy_to_other_ranks(JsonDocument& document, const Communicator& ranks) {
  const auto from_first_rank = [&](const auto& own) {
    return ranks.all_gather(std::vector(ranks.rank() == 0 ? 1 : 0, own)).front();
  };
  const std::string outline = from_first_rank(json_text(document.outline));
  InputFile text(view_bytes(outline));
  JsonDocument copy = parse_json_document(text, kLongListsOfPlan, outline.size());
  for (auto& [key, list] : copy.lists) list = from_first_rank(document.lists[key]);
  document = std::move(copy);
}

}  // namespace

PlanFile::PlanFile(JsonDocument document, const Communicator& ranks)
    : document_(std::make_shared<const JsonDocument>(std::move(document))),
      plan_(read_document(document_, ranks)) {}

PlanFile::PlanFile(InputFile& file) : PlanFile(parse_plan(file), {}) { expect_well_formed({}); }

void PlanFile::expect_well_formed(const Communicator& ranks) const {
  if (const auto* model = std::get_if<ModelPlan>(&plan_.content)) {
    read_each_entry(model->sharding, ranks);
  }
}

PlanFile PlanFile::open(const std::filesystem::path& path, const Communicator& ranks) {
  PlanFile file = open_lazily(path, ranks);
  naming_file(path, [&] { file.expect_well_formed(ranks); });
  return file;
}

PlanFile PlanFile::open_lazily(const std::filesystem::path& path, const Communicator& ranks) {
  JsonDocument document;
  ranks.fail_together([&] {
    if (ranks.rank() > 0) return;
    naming_file(path, [&] {
      InputFile file(path);
      document = parse_plan(file);
    });
  });
  if (ranks.size() > 1) copy_to_other_ranks(document, ranks);
  return naming_file(path, [&] { return PlanFile(std::move(document), ranks); });
}

}  // namespace shardwright
