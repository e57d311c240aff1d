#include "cli/signals.h"

#include <csignal>
#include <thread>

namespace shardwright {
namespace {

std::atomic<bool> is_stop_requested = false;
static_assert(std::atomic<bool>::is_always_lock_free, "so that a handler may set it");

std::atomic<bool> is_termination_handled = false;

void request_stop_on(int signal, unsigned flags) {
  struct sigaction action {};
  action.sa_handler = [](int) { is_stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  sigaction(signal, &action, nullptr);
}

// While METIS runs, it has its own handler for SIGTERM, which makes it fail. So every thread blocks
// that signal, and one thread waits for it.
void watch_for_termination() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int received = 0;
    while (sigwait(&signals, &received) == 0 && is_termination_handled) is_stop_requested = true;
    std::signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(SIGTERM);
  }).detach();
}

}  // namespace

const std::atomic<bool>& stop_request() { return is_stop_requested; }

void handle_batch_signals() {
  request_stop_on(SIGUSR1, 0);
  watch_for_termination();
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

void handle_ctrl_c() { request_stop_on(SIGINT, SA_RESETHAND); }

void handle_termination() { is_termination_handled = true; }

}  // namespace shardwright
