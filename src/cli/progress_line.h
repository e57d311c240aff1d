#pragma once

#include <cstdio>
#include <optional>

#include "shardwright/shardwright.h"

namespace shardwright {

// On a terminal, one line that is redrawn. In a log, a plain line now and then.
class ProgressLine {
 public:
  ProgressLine(std::FILE* stream, bool is_terminal) : stream_(stream), is_terminal_(is_terminal) {}
  // Shows the last state, and leaves the line.
  ~ProgressLine() { finish(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void update(const Progress& progress);
  // Shows the latest, and ends the line so that other text can follow.
  void finish();

 private:
  void show(const Progress& progress);

  std::FILE* stream_;
  bool is_terminal_;
  std::optional<Progress> shown_;
  std::optional<Progress> held_back_;
};

// Whether a person is watching standard error. A launcher puts a pipe in between, so under one it
// is the launcher's own standard error that counts, if it runs on this machine.
bool may_redraw_errors();

}  // namespace shardwright
