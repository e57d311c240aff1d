#pragma once

#include <fmt/format.h>
#include <sys/wait.h>

#include <boost/json.hpp>

#include "support/files.h"

// Runs the program as its users do.
namespace shardwright {

namespace json = boost::json;

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

inline std::string word(const std::filesystem::path& path) {
  return fmt::format("'{}'", path.string());
}

inline json::object without_run(json::object plan) {
  plan.erase("run");
  return plan;
}

template <class Base>
class Program : public Base {
 protected:
  Outcome shell(const std::string& command) const {
    const int status = std::system(
        fmt::format("cd {} && {} >out 2>err </dev/null", word(this->path("")), command).c_str());
    return {WEXITSTATUS(status), bytes_of(this->path("out")), bytes_of(this->path("err"))};
  }

  // With no ranks, it runs without mpirun.
  Outcome run(int ranks, const std::string& arguments) const {
    const std::string launcher =
        ranks > 0 ? fmt::format("{} {} ", SHARDWRIGHT_LAUNCHER, ranks) : "";
    return shell(fmt::format("{}{} {}", launcher, word(SHARDWRIGHT_PROGRAM), arguments));
  }

  json::object solve(int ranks, const std::filesystem::path& input,
                     const std::string& options) const {
    const Outcome solved =
        run(ranks, fmt::format("solve {} -o plan.json {}", word(input), options));
    EXPECT_EQ(solved.status, 0) << solved.errors;
    const Outcome checked = run(0, fmt::format("check {} plan.json", word(input)));
    EXPECT_EQ(checked.status, 0) << checked.errors;
    return plan();
  }

  // Unless it is thorough, only three ranks of two threads are compared with one thread.
  void expect_same_plan_on_any_ranks(const std::filesystem::path& input, const std::string& options,
                                     bool is_thorough = true) const {
    const json::object alone = without_run(solve(0, input, options + " --threads 1"));
    for (const auto& [ranks, threads] : {std::pair{1, 2}, {2, 1}, {3, 2}, {7, 1}}) {
      if (!is_thorough && ranks != 3) continue;
      const json::object other =
          solve(ranks, input, fmt::format("{} --threads {}", options, threads));
      EXPECT_EQ(other.at("run").at("ranks"), ranks);
      EXPECT_TRUE(without_run(other) == alone) << ranks << " ranks";
    }
  }

  json::object plan() const { return json::parse(bytes_of(this->path("plan.json"))).as_object(); }
};

}  // namespace shardwright
