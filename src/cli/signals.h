#pragma once

#include <atomic>

namespace shardwright {

// The flag that the signals below set.
const std::atomic<bool>& stop_request();

// From now on SIGUSR1 asks the search to stop, and a write to a closed pipe or past a file's size
// limit fails instead of killing the process. Call this before any thread is started.
void handle_batch_signals();

// From now on the first Ctrl-C asks the search to stop. A second ends the program.
void handle_ctrl_c();

// From now on SIGTERM, with which schedulers pre-empt a job, asks the search to stop.
void handle_termination();

}  // namespace shardwright
