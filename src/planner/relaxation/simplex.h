#pragma once

#include <vector>

// Linear programs of about ten rows and columns, which are solved by the thousand. They only steer
// the planner: no bound depends on their accuracy.
namespace shardwright {

// The variables are not negative, and each row's sum is at most its limit. No limit is negative.
struct LinearProgram {
  std::vector<double> gains;
  std::vector<std::vector<double>> rows = {};
  std::vector<double> limits = {};
};

struct LinearSolution {
  std::vector<double> values;
  std::vector<double> duals;  // By row.
};

// The program must be bounded.
LinearSolution maximise(const LinearProgram& program);

}  // namespace shardwright
