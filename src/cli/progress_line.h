#pragma once

#include <cstdio>
#include <optional>

#include "shardwright/shardwright.h"

namespace shardwright {

// Shows progress: on a terminal as one line that is redrawn, in a log as a plain line now and then.
class ProgressLine {
 public:
  ProgressLine(std::FILE* stream, bool is_terminal) : stream_(stream), is_terminal_(is_terminal) {}
  ~ProgressLine() { finish(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void update(const Progress& progress);
  // Shows the latest progress, and ends the line so that other text can follow.
  void finish();

 private:
  void show(const Progress& progress);

  std::FILE* stream_;
  bool is_terminal_;
  std::optional<Progress> shown_;
  std::optional<Progress> held_back_;
};

// Whether a person is watching standard error. mpirun gives its ranks a pipe instead, so under an
// mpirun on this machine, the answer comes from mpirun's own standard error.
bool may_redraw_errors();

}  // namespace shardwright
