#pragma once

#include <string>
#include <utility>

#include "shardwright/error.h"

namespace shardwright {

// The work is done, but its file could not be written. The summary is then all that is left of the
// result, so the command line prints it before the error.
class UnwrittenPlanError : public InputError {
 public:
  UnwrittenPlanError(const InputError& cause, std::string summary_text)
      : InputError(cause), summary(std::move(summary_text)) {}

  std::string summary;  // On rank 0 only.
};

// Calls `write()`, and turns an InputError from it into an UnwrittenPlanError. Call this outside
// `Communicator::fail_together`, which would turn it back into a plain InputError.
void keeping_summary(const std::string& summary, const auto& write) {
  try {
    write();
  } catch (const InputError& error) {
    throw UnwrittenPlanError(error, summary);
  }
}

}  // namespace shardwright
