#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "api/unwritten_plan_error.h"
#include "base/printable.h"
#include "cli/arguments.h"
#include "cli/progress_line.h"
#include "cli/signals.h"
#include "io/stream/open_descriptor.h"
#include "partition/mpi/lone_copy.h"
#include "plan/launch.h"

namespace shardwright {
namespace {

enum ExitStatus : std::uint8_t {
  kSuccess = 0,
  kOurFault = 1,
  kBadInput = 2,
  kNoPlan = 3,
  kUnfinished = 75
};

// Every round frees and allocates the same large arrays. By default glibc would hand them back to
// the kernel, and a tenth of the time would go on page faults.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

// If a standard stream is closed, the next file that is opened gets its number, and with it the
// progress lines. A read-only placeholder takes that number, so writes to the stream still fail.
void occupy_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

// Returns 0 or an errno.
int print_to(int descriptor, const std::string& text) {
  return write_to_descriptor(descriptor, [&](std::ostream& out) { out << text; });
}

void warn(const std::string& warning) {
  print_to(STDERR_FILENO, "shardwright: warning: " + printable(warning) + "\n");
}

void complain(const std::string& message) {
  print_to(STDERR_FILENO, "shardwright: error: " + printable(message) + "\n");
}

std::string note_on_writing(const std::optional<std::filesystem::path>& plan_path) {
  return plan_path ? "Wrote " + printable(plan_path->string()) + "\n" : "";
}

std::string next_step_after(const SolveRequest& request) {
  const std::optional<std::string>& launcher = request.problem.step.launcher;
  if (!request.plan_path) {
    return launcher ? "Add -o PLAN to write the plan, for export.\n"
                    : "Add -o PLAN to write the whole plan to a file.\n";
  }
  if (!launcher) return "";
  return fmt::format("Next: shardwright export PLAN --to {} -o FILE\n",
                     name_of(launcher_named(*launcher).value()));
}

// Passes progress and warnings on to standard error.
void listen_to(SolveRequest& request, ProgressLine& line, bool is_quiet) {
  if (!is_quiet) request.on_progress = [&line](const Progress& progress) { line.update(progress); };
  request.on_warning = [&line](const std::string& warning) {
    line.finish();
    warn(warning);
  };
}

// Carries out each kind of command.
class Runner {
 public:
  Runner(const Session& session, const Communicator& ranks, const Invocation& invocation)
      : session_(session), ranks_(ranks), invocation_(invocation) {}

  ExitStatus run() const {
    try {
      return std::visit(*this, invocation_.command);
    } catch (const UnwrittenPlanError& error) {
      show_summary(error.summary);
      throw;
    }
  }

  ExitStatus operator()(const PrintText& request) const { return print(request.text); }
  ExitStatus operator()(const CheckRequest& request) const {
    return print(session_.check(request.input, request.plan));
  }
  ExitStatus operator()(const CalibrateRequest& request) const {
    return print(calibrate(request, ranks_));
  }
  ExitStatus operator()(const ReshardRequest& request) const {
    return ranks_.rank() == 0 ? print(describe_resharding(request, warn)) : kSuccess;
  }
  ExitStatus operator()(const ExportRequest& request) const {
    return ranks_.rank() == 0 ? print(export_plan(request, warn)) : kSuccess;
  }
  ExitStatus operator()(const PredictRunsRequest& request) const {
    return ranks_.rank() == 0 ? print(predict_runs(request, warn)) : kSuccess;
  }
  ExitStatus operator()(const FitRequest& request) const {
    return ranks_.rank() == 0 ? print(fit_runs(request, warn)) : kSuccess;
  }
  ExitStatus operator()(const ReportRequest& request) const {
    return ranks_.rank() == 0 ? print(write_report(request)) : kSuccess;
  }

  ExitStatus operator()(SolveRequest request) const {
    expect_no_lone_copy(ranks_);
    if (request.checkpoint) handle_termination();
    ProgressLine line(stderr, may_redraw_errors());
    listen_to(request, line, invocation_.is_quiet);
    request.on_progress = [show = request.on_progress,
                           has_plan_to_keep = false](const Progress& progress) mutable {
      // Before the first plan, these signals lose nothing by ending the program at once.
      if (progress.cost && !std::exchange(has_plan_to_keep, true)) {
        handle_ctrl_c();
        handle_termination();
      }
      if (show) show(progress);
    };
    request.stop_request = &stop_request();
    Report report = session_.solve(request);
    line.finish();
    if (report.is_unfinished) return print(report);
    report.summary += note_on_writing(request.plan_path);
    if (has_plan(report.status)) report.summary += next_step_after(request);
    return print(report);
  }

  ExitStatus operator()(const FrontierRequest& request) const {
    return print_with_progress(request, trace_frontier);
  }
  ExitStatus operator()(const ScalingRequest& request) const {
    return print_with_progress(request, compare_device_counts);
  }

  ExitStatus operator()(PredictRequest request) const {
    request.solve.on_warning = warn;
    Report report = predict_recipe(request, ranks_);
    report.summary += note_on_writing(request.solve.plan_path);
    return print(report);
  }

  ExitStatus operator()(InspectRequest request) const {
    request.on_warning = warn;
    Report report = session_.inspect(request);
    report.summary += note_on_writing(request.plan_path);
    return request.input ? print(report) : print(report.summary);
  }

 private:
  ExitStatus print_with_progress(auto request, const auto& command) const {
    ProgressLine line(stderr, may_redraw_errors());
    listen_to(request.solve, line, invocation_.is_quiet);
    const Report report = command(request, ranks_);
    line.finish();
    return print(report);
  }

  // The text goes to standard error if standard output holds the command's file, or fails. Returns
  // the errno of such a failure, or 0. A reader that has left, as `head` does, is no failure.
  int show_summary(const std::string& text) const {
    if (ranks_.rank() > 0) return 0;
    if (invocation_.writes_to_standard_output) {
      print_to(STDERR_FILENO, text);
      return 0;
    }
    const int error_number = print_to(STDOUT_FILENO, text);
    if (error_number == 0 || error_number == EPIPE) return 0;
    print_to(STDERR_FILENO, text);
    return error_number;
  }

  ExitStatus print(const std::string& text) const {
    const int error_number = show_summary(text);
    if (error_number == 0) return kSuccess;
    throw InputError(fmt::format("cannot write to standard output: {}; send it somewhere else",
                                 std::strerror(error_number)));
  }

  ExitStatus print(const Report& report) const {
    print(report.summary);
    if (report.is_unfinished) return kUnfinished;
    return has_plan(report.status) ? kSuccess : kNoPlan;
  }

  const Session& session_;
  const Communicator& ranks_;
  const Invocation& invocation_;
};

ExitStatus run_and_report(const Session& session, const std::vector<std::string>& arguments) {
  const Communicator ranks = Communicator::world();
  try {
    const Invocation invocation = parse_command_line(arguments, ranks);
    return Runner(session, ranks, invocation).run();
  } catch (const InputError& error) {
    if (session.rank() == 0) complain(error.what());
    return kBadInput;
  } catch (const std::bad_alloc&) {
    complain("out of memory; use ranks on more machines, or fewer mesh axes");
  } catch (const std::exception& error) {
    complain(std::string(error.what()) + "; this is a fault in Shardwright, please report it");
  }
  session.abort(kOurFault);
}

}  // namespace
}  // namespace shardwright

int main(int argc, char** argv) {
  shardwright::occupy_closed_streams();
  shardwright::keep_freed_memory();
  try {
    shardwright::handle_batch_signals();
    const shardwright::Session session;
    return shardwright::run_and_report(session, {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    shardwright::complain(error.what());
    return shardwright::kOurFault;
  }
}
