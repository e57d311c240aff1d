#include "cli/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace shardwright {
namespace {

bool launcher_writes_to_terminal() {
  const std::filesystem::path parent = fmt::format("/proc/{}", getppid());
  std::error_code ignored;
  const std::string program = read_symlink(parent / "exe", ignored).filename();
  const std::string errors = read_symlink(parent / "fd/2", ignored);
  return (program == "orterun" || program == "prterun") &&
         (errors.starts_with("/dev/pts/") || errors.starts_with("/dev/tty"));
}

}  // namespace

void ProgressLine::finish() {
  if (held_back_) show(*held_back_);
  if (shown_ && is_terminal_) std::fputs("\n", stream_);
  held_back_.reset();
  shown_.reset();
}

void ProgressLine::update(const Progress& progress) {
  // A log gets fewer lines as the run gets longer.
  const double pause_seconds =
      is_terminal_ ? 0.1 : std::clamp(progress.elapsed_seconds / 5, 1.0, 60.0);
  if (!shown_ || progress.cost.has_value() != shown_->cost.has_value() ||
      progress.elapsed_seconds >= shown_->elapsed_seconds + pause_seconds) {
    show(progress);
    held_back_.reset();
  } else {
    held_back_ = progress;
  }
}

void ProgressLine::show(const Progress& progress) {
  const std::string line = is_terminal_ ? "\r" + progress.text + "\x1b[K" : progress.text + "\n";
  std::fputs(line.c_str(), stream_);
  std::fflush(stream_);
  shown_ = progress;
}

bool may_redraw_errors() {
  // Nothing is ever coloured, so NO_COLOR is taken to rule out escape sequences of any kind.
  if (const char* plain = std::getenv("NO_COLOR"); plain != nullptr && *plain != 0) return false;
  const char* terminal = std::getenv("TERM");
  if (terminal == nullptr || std::string_view(terminal) == "dumb") return false;
  return isatty(STDERR_FILENO) != 0 || launcher_writes_to_terminal();
}

}  // namespace shardwright
