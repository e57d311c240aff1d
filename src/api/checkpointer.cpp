#include "api/checkpointer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/stream/input_file.h"
#include "plan/plan.h"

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

Checkpointer::Checkpointer(CheckpointOptions options, const Communicator& ranks, Warn warn)
    : options_(std::move(options)),
      ranks_(ranks),
      warn_(std::move(warn)),
      store_(options_.path, ranks, warn_),
      seconds_before_(store_.found() ? store_.found()->file.header().seconds : 0) {}

void Checkpointer::refuse(const std::string& cause) const {
  throw InputError(fmt::format("{}: {}, or choose another checkpoint to start afresh",
                               options_.path.string(), cause));
}

void Checkpointer::claim_for(const std::string& input_name, const SearchIdentity& identity) {
  header_.input_name = input_name;
  header_.identity = identity;
  if (!store_.found()) return;
  const CheckpointHeader& saved = store_.found()->file.header();
  if (ranks_.any(saved.identity.input_checksum != identity.input_checksum)) {
    refuse(other_input_complaint(saved));
  }
  const std::string missing = options_only_in(saved.identity, identity);
  const std::string extra = options_only_in(identity, saved.identity);
  if (missing.empty() && extra.empty()) return;
  refuse(fmt::format("it belongs to another problem or search: one {}; give the same options",
                     missing.empty() ? "without " + extra : "with " + missing));
}

void Checkpointer::resume(Search& search) {
  header_.fingerprint = search.fingerprint();
  if (!store_.found()) return;
  const CheckpointFile& file = store_.found()->file;
  if (file.header().fingerprint != header_.fingerprint) {
    refuse(
        "it was made by a build that prices, cuts or presolves this input differently; resume it "
        "with that build");
  }
  naming_file(options_.path, [&] { file.load([&](Archive& from) { search.persist(from); }); });
  saved_rounds_ = search.statistics().rounds;
}

bool Checkpointer::is_due() const {
  return ranks_.any(seconds_since(last_try_) >= options_.every_seconds);
}

bool Checkpointer::save(Search& search, double seconds) {
  const bool needs_repair = store_.found() && !store_.found()->is_latest;
  if (saved_rounds_ == search.statistics().rounds && !needs_repair) return true;
  header_.rounds = search.statistics().rounds;
  header_.seconds = seconds;
  header_.standing = search.standing();
  try {
    store_.save(header_, search.solution().strategies, [&](Archive& to) { search.persist(to); });
    saved_rounds_ = header_.rounds;
  } catch (const InputError& error) {
    warn_(fmt::format("{}; {}", error.what(),
                      saved_rounds_ ? fmt::format("that of round {} is kept", *saved_rounds_)
                                    : "none has been saved yet"));
  }
  last_try_ = Clock::now();
  return saved_rounds_ == header_.rounds;
}

}  // namespace shardwright
