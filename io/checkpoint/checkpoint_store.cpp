#include "io/checkpoint/checkpoint_store.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "io/stream/input_file.h"
#include "io/stream/output_file.h"

namespace shardwright {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftSuffix = ".draft-";

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path beside(fs::path path, std::string_view suffix) { return path += suffix; }

// A run that is killed while it saves leaves a draft behind.
void remove_drafts(const fs::path& path) {
  const std::string prefix = beside(path.filename(), kDraftSuffix);
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(path), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.find_last_not_of("0123456789") + 1 == prefix.size()) {
      fs::remove(entry, ignored);
    }
  }
}

// As rank 0 sees it, so that all go the same way.
bool is_there(const fs::path& path, const Communicator& ranks) {
  std::error_code ignored;
  return ranks.any(ranks.rank() == 0 && fs::exists(path, ignored));
}

void expect_plain_file(const fs::path& path) {
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    throw InputError("this is not a plain file; choose another path for the checkpoint");
  }
}

}  // namespace

SoundCheckpoint open_sound_checkpoint(const fs::path& path, const Communicator& ranks,
                                      const Warn& warn) {
  const auto open = [&](const fs::path& one) {
    return naming_file(one, [&] {
      ranks.fail_together([&] { expect_plain_file(one); });
      return CheckpointFile::open(one, ranks);
    });
  };
  if (!is_there(path, ranks)) {
    throw InputError(
        path.string() +
        ": there is no such file; check the path, or wait for the search's first save");
  }
  if (std::optional<CheckpointFile> latest = open(path)) return {std::move(*latest)};
  const fs::path previous = beside(behind_links(path), ".previous");
  const bool has_previous = is_there(previous, ranks);
  if (std::optional<CheckpointFile> before = has_previous ? open(previous) : std::nullopt) {
    warn(fmt::format("{} is cut off or damaged, so {} is used, which is at round {}", path.string(),
                     previous.string(), before->header().rounds));
    return {std::move(*before), false};
  }
  throw InputError(fmt::format(
      "{}: this is cut off, damaged or not a checkpoint, and {}; restore it, or remove it to start "
      "afresh",
      path.string(), has_previous ? "so is " + previous.string() : "there is no earlier one"));
}

CheckpointStore::CheckpointStore(const fs::path& path, const Communicator& ranks, const Warn& warn)
    : path_(behind_links(path)), ranks_(ranks) {
  ranks.fail_together([&] {
    if (ranks.rank() > 0) return;
    naming_file(path_, [&] { expect_plain_file(path_); });
    expect_writable(path_);
    naming_file(path_, [&] { lock_.emplace(beside(path_, ".lock")); });
    remove_drafts(path_);
  });
  expect_shared_folder();
  if (is_there(path_, ranks)) {
    found_ = open_sound_checkpoint(path_, ranks, warn);
  } else if (is_there(beside(path_, ".previous"), ranks)) {
    warn(fmt::format(
        "{0} does not exist, so the search starts afresh, and its first save removes {0}.previous; "
        "to resume that instead, end this run and rename it",
        path_.string()));
  }
  must_keep_previous_ = found_ && !found_->is_latest;
}

void CheckpointStore::expect_shared_folder() const {
  std::error_code ignored;
  if (!ranks_.any(!fs::exists(beside(path_, ".lock"), ignored))) return;
  throw InputError(
      path_.string() +
      ": not every rank can see this folder; put the checkpoint on a shared file system");
}

void CheckpointStore::save(const CheckpointHeader& header, std::vector<Strategy> plan,
                           const Persist& persist) {
  ranks_.fail_together([&] {
    if (lock_) lock_->expect_held();
  });
  found_.reset();
  // On a network file system, other machines may still take an earlier draft's name to mean it.
  const fs::path draft = beside(path_, fmt::format("{}{}", kDraftSuffix, header.rounds));
  try {
    write_checkpoint(draft, header, std::move(plan), persist, ranks_);
    ranks_.fail_together([&] {
      if (ranks_.rank() == 0) put_in_place(draft);
    });
  } catch (const InputError& error) {
    std::error_code ignored;
    if (ranks_.rank() == 0) fs::remove(draft, ignored);
    throw InputError(
        fmt::format("{}: cannot save the checkpoint: {}", path_.string(), error.what()));
  }
  must_keep_previous_ = false;
}

// At every moment the path names a whole checkpoint.
void CheckpointStore::put_in_place(const fs::path& draft) const {
  std::error_code error;
  if (!must_keep_previous_) {
    // Without the one before, the latest is still worth having.
    const fs::path previous = beside(path_, ".previous");
    fs::remove(previous, error);
    fs::create_hard_link(path_, previous, error);
    if (error) fs::copy_file(path_, previous, error);
  }
  fs::rename(draft, path_, error);
  if (error) throw InputError(error.message());
  RawFile(folder_of(path_), O_RDONLY).sync();
}

}  // namespace shardwright
