#include "cli/signals.h"

#include <csignal>

namespace shardwright {
namespace {

std::atomic<bool> is_stop_requested = false;
static_assert(std::atomic<bool>::is_always_lock_free, "so that a handler may set it");

void request_stop_on(int signal, unsigned flags) {
  struct sigaction action {};
  action.sa_handler = [](int) { is_stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  sigaction(signal, &action, nullptr);
}

}  // namespace

const std::atomic<bool>& stop_request() { return is_stop_requested; }

void handle_batch_signals() {
  request_stop_on(SIGUSR1, 0);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

void handle_ctrl_c() { request_stop_on(SIGINT, SA_RESETHAND); }

void handle_termination() { request_stop_on(SIGTERM, 0); }

}  // namespace shardwright
