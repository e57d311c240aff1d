#include "api/checkpointer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "io/stream/input_file.h"
#include "stack/versions.h"

namespace shardwright {
namespace {

// The options of the first that the second lacks.
std::string options_only_in(const SearchIdentity& first, const SearchIdentity& second) {
  std::vector<std::string> texts = option_texts(first);
  for (const std::string& text : option_texts(second)) std::erase(texts, text);
  return fmt::format("{}", fmt::join(texts, " "));
}

}  // namespace

std::string other_input_complaint(const CheckpointHeader& header) {
  return fmt::format(
      "it belongs to another problem: '{}' as that was when the search began; give that input",
      header.input_name);
}

SearchSummary summary_in(const CheckpointFile& file) {
  const CheckpointHeader& header = file.header();
  SearchSummary summary{header.standing, header.fingerprint, header.has_planner_state,
                        header.rounds};
  summary.best.strategies = file.plan();
  return summary;
}

StateLoader loader_of(const CheckpointFile& file) {
  return [&file](const Persist& persist) { file.load(persist); };
}

Checkpointer::Checkpointer(CheckpointOptions options, const Communicator& ranks, Warn warn)
    : options_(std::move(options)),
      ranks_(ranks),
      warn_(std::move(warn)),
      store_(options_.path, ranks, warn_) {
  header_.cost_model_version = kCostModelVersion;
  if (!store_.found()) return;
  const CheckpointHeader& saved = store_.found()->file.header();
  seconds_before_ = saved.seconds;
  header_.cost_model_version = saved.cost_model_version;
}

void Checkpointer::refuse(const std::string& cause) const {
  throw InputError(fmt::format("{}: {}, or choose another checkpoint to start afresh",
                               options_.path.string(), cause));
}

void Checkpointer::claim_for(const std::string& input_name, const SearchIdentity& identity,
                             double gap) {
  header_.gap = gap;
  header_.input_name = input_name;
  header_.identity = identity;
  if (!store_.found()) return;
  const CheckpointHeader& saved = store_.found()->file.header();
  if (ranks_.any(saved.identity.input_checksum != identity.input_checksum)) {
    refuse(other_input_complaint(saved));
  }
  const std::string missing = options_only_in(saved.identity, identity);
  const std::string extra = options_only_in(identity, saved.identity);
  if (missing.empty() && extra.empty()) {
    // A later pin wins over an earlier one.
    if (saved.identity.problem.step.pins == identity.problem.step.pins) return;
    refuse(
        "it belongs to another problem: one with the pins in another order; give the same order");
  }
  refuse(fmt::format("it belongs to another problem or search: one {}; give the same options",
                     missing.empty() ? "without " + extra : "with " + missing));
}

void Checkpointer::resume(ResumableSearch& search) {
  header_.identity.cost_unit = search.cost_unit();
  if (!store_.found()) return;
  const CheckpointFile& file = store_.found()->file;
  const bool is_timed =
      search.cost_unit() && header_.identity.problem.cost_model == CostModel::time;
  if (is_timed && cost_model_version() < kCostModelVersion) {
    warn_(
        fmt::format("{} was begun under version {} of the cost model, and goes on under it; for "
                    "version {}, choose another checkpoint",
                    options_.path.string(), cost_model_version(), kCostModelVersion));
  }
  naming_file(options_.path, [&] { search.resume(summary_in(file), loader_of(file)); });
  saved_rounds_ = file.header().rounds;
  is_saved_ = store_.found()->is_latest;
}

bool Checkpointer::is_due() const {
  return ranks_.any(seconds_since(last_try_) >= options_.every_seconds);
}

bool Checkpointer::save(ResumableSearch& search, double seconds) {
  if (is_saved_) return true;
  SearchSummary summary = search.summarise();
  std::vector<Strategy> plan = std::exchange(summary.best.strategies, {});
  header_.has_planner_state = summary.has_planner_state;
  header_.fingerprint = summary.fingerprint;
  header_.rounds = summary.rounds;
  header_.seconds = seconds;
  header_.standing = summary.best;
  try {
    store_.save(header_, std::move(plan), [&](Archive& to) { search.save(to); });
    saved_rounds_ = header_.rounds;
    is_saved_ = true;
  } catch (const InputError& error) {
    warn_(fmt::format("{}; {}", error.what(),
                      saved_rounds_ ? fmt::format("that of round {} is kept", *saved_rounds_)
                                    : "none has been saved yet"));
  }
  last_try_ = Clock::now();
  return is_saved_;
}

}  // namespace shardwright
