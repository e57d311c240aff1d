#include "planner/relaxation/simplex.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

namespace shardwright {
namespace {

constexpr double kTolerance = 1e-11;

// A row for each basic variable and a column for each other one. The limits are in the last column,
// and the negated gains in the last row. Variables from `gains.size()` on are the rows' slacks.
class Tableau {
 public:
  explicit Tableau(const LinearProgram& program)
      : cells_(program.rows), basic_(program.rows.size()), others_(program.gains.size()) {
    for (std::size_t row = 0; row < cells_.size(); ++row)
      cells_[row].push_back(program.limits[row]);
    cells_.emplace_back();
    for (const double gain : program.gains) cells_.back().push_back(-gain);
    cells_.back().push_back(0);
    std::iota(others_.begin(), others_.end(), 0);
    std::iota(basic_.begin(), basic_.end(), others_.size());
  }

  // One step by Bland's rule, which cannot cycle. Returns false at the optimum.
  bool improve() {
    std::optional<std::size_t> column;
    for (std::size_t i = 0; i < others_.size(); ++i) {
      if (cells_.back()[i] < -kTolerance && (!column || others_[i] < others_[*column])) column = i;
    }
    if (!column) return false;
    const auto rank_of = [&](std::size_t row) {
      return std::pair(cells_[row].back() / cells_[row][*column], basic_[row]);
    };
    std::optional<std::size_t> row;
    for (std::size_t i = 0; i < basic_.size(); ++i) {
      if (cells_[i][*column] > kTolerance && (!row || rank_of(i) < rank_of(*row))) row = i;
    }
    if (row) pivot(*row, *column);
    return row.has_value();
  }

  LinearSolution solution() const {
    const std::size_t count = others_.size();
    LinearSolution found{std::vector<double>(count), std::vector<double>(basic_.size())};
    for (std::size_t row = 0; row < basic_.size(); ++row) {
      if (basic_[row] < count) found.values[basic_[row]] = std::max(cells_[row].back(), 0.0);
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (others_[i] >= count) found.duals[others_[i] - count] = std::max(cells_.back()[i], 0.0);
    }
    return found;
  }

 private:
  void pivot(std::size_t row, std::size_t column) {
    std::vector<double>& lead = cells_[row];
    const double divisor = std::exchange(lead[column], 1);
    for (double& cell : lead) cell /= divisor;
    for (std::vector<double>& other : cells_) {
      if (&other == &lead) continue;
      const double factor = std::exchange(other[column], 0);
      for (std::size_t i = 0; i < other.size(); ++i) other[i] -= factor * lead[i];
    }
    std::swap(basic_[row], others_[column]);
  }

  std::vector<std::vector<double>> cells_;
  std::vector<std::size_t> basic_;
  std::vector<std::size_t> others_;
};

}  // namespace

LinearSolution maximise(const LinearProgram& program) {
  constexpr int kMostSteps = 200;  // Rounding could make it cycle after all.
  Tableau tableau(program);
  for (int step = 0; step < kMostSteps; ++step) {
    if (!tableau.improve()) break;
  }
  return tableau.solution();
}

}  // namespace shardwright
