#include "io/graph/contest_reader.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <optional>

#include "base/numbers.h"
#include "io/json/json_events.h"
#include "shardwright/error.h"

namespace shardwright {
namespace {

// The contest writes this, or more, for a forbidden strategy or pair.
constexpr std::int64_t kContestInfinity = 1'000'000'000'000'000'000;

// The five lists of lists that make up a problem, each row kept as a table.
enum ListId : std::uint8_t { kIntervals, kNodeCosts, kUsages, kEdgeEnds, kEdgeCosts, kListCount };
constexpr std::array<std::string_view, kListCount> kListPaths{
    "problem.nodes.intervals", "problem.nodes.costs", "problem.nodes.usages", "problem.edges.nodes",
    "problem.edges.costs"};
constexpr std::string_view kLimitPath = "problem.usage_limit";

struct Lists {
  TablePool tables;
  std::array<std::vector<TableId>, kListCount> rows;
  std::array<bool, kListCount> is_present{};
  std::optional<Bytes> limit;
};

class ListCollector : public JsonHandler {
 public:
  Lists lists;

  // Called after each piece of the file. A piece that adds no number to the problem counts as idle,
  // and idle bytes are limited so that an endless input is refused.
  void expect_within_limits() {
    const std::size_t row_count = list_ ? lists.rows[*list_].size() : 0;
    if (std::max(row_count, row_.size()) > kMostContestEntries) {
      throw InputError(
          fmt::format("{} has more than {} rows, or numbers in a row; split the problem", path_,
                      kMostContestEntries));
    }
    if (!std::exchange(has_new_numbers_, false)) idle_bytes_ += ByteSource::kPieceBytes;
    if (idle_bytes_ > kMostIdleBytes) {
      throw InputError(
          fmt::format("more than {} MiB of it hold no number of the problem; remove them",
                      kMostIdleBytes >> 20));
    }
  }

  bool on_object_begin(Error& /*error*/) {
    other_value("an object");
    path_lengths_.push_back(path_.size());
    return true;
  }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) {
    path_.resize(path_lengths_.back());
    path_lengths_.pop_back();
    return true;
  }
  bool on_key(Text end, std::size_t /*size*/, Error& /*error*/) {
    path_.resize(path_lengths_.back());
    if (!path_.empty()) path_ += '.';
    path_ += whole_token(end);
    return true;
  }
  bool on_array_begin(Error& /*error*/) {
    if (depth_ == 0) open_list();
    if (list_ && ++depth_ > 2) reject("a list");
    return true;
  }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) {
    if (!list_) return true;
    if (--depth_ == 0) {
      list_.reset();
    } else {
      lists.rows[*list_].push_back(lists.tables.intern(row_));
      row_.clear();
    }
    return true;
  }
  bool on_int64(std::int64_t value, Text /*end*/, Error& /*error*/) {
    drop_token();
    if (value < 0 || depth_ != 2) return other_integer(value);
    has_new_numbers_ = true;
    const bool is_cost = *list_ == kNodeCosts || *list_ == kEdgeCosts;
    row_.push_back(is_cost && value >= kContestInfinity ? kForbidden : value);
    return true;
  }
  bool on_uint64(std::uint64_t /*value*/, Text end, Error& error) {
    return on_int64(kForbidden, end, error);
  }
  bool on_double(double roughly, Text end, Error& error) {
    const std::string text = whole_token(end);
    const std::optional<std::int64_t> whole =
        roughly > 0x1p62 ? kForbidden : parse_whole_number(text);
    return whole ? on_int64(*whole, end, error) : other_value(text);
  }
  bool on_string(Text /*end*/, std::size_t /*size*/, Error& /*error*/) {
    drop_token();
    return other_value("a string");
  }
  bool on_bool(bool /*value*/, Error& /*error*/) { return other_value("true or false"); }
  bool on_null(Error& /*error*/) { return !list_ || other_value("null"); }

 private:
  // Handles an integer that is not an entry of a list. It is kept out of line, so that the parser
  // can inline the usual case.
  [[gnu::noinline]] bool other_integer(std::int64_t value) {
    if (value < 0) return other_value("a negative number");
    if (path_ != kLimitPath) return other_value("a number");
    if (lists.limit.value_or(value) != value)
      throw InputError(fmt::format("{} is given twice; keep one", path_));
    lists.limit = value;
    return true;
  }

  void open_list() {
    const auto* known = std::ranges::find(kListPaths, path_);
    if (known == kListPaths.end()) {
      other_value("a list");
      return;
    }
    list_ = static_cast<ListId>(known - kListPaths.begin());
    if (std::exchange(lists.is_present[*list_], true)) {
      throw InputError(fmt::format("{} is given twice; keep one", path_));
    }
  }

  // A value under an unknown key is ignored. Within the lists, or as the limit, it is an error.
  bool other_value(std::string_view what) const {
    if (list_ || path_ == kLimitPath) reject(what);
    return true;
  }

  [[noreturn]] void reject(std::string_view what) const {
    const std::string row = list_ ? fmt::format("[{}]", lists.rows[*list_].size()) : "";
    throw InputError(fmt::format("{}{} holds {}; it must be {} of 0 or more", path_, row, what,
                                 list_ ? "a list of whole numbers" : "a whole number"));
  }

  std::string path_;
  std::vector<std::size_t> path_lengths_;  // The length of `path_` outside each open object.
  std::optional<ListId> list_;
  int depth_ = 0;  // How deep the parser is within `list_`: 2 inside a row.
  std::vector<std::int64_t> row_;
  bool has_new_numbers_ = false;
  std::uint64_t idle_bytes_ = 0;
};

class ProblemBuilder {
 public:
  explicit ProblemBuilder(Lists lists) : lists_(std::move(lists)) {}

  Problem run() {
    problem_.memory_limit = lists_.limit.value_or(kNoMemoryLimit);
    for (const ListId list : {kIntervals, kNodeCosts, kUsages, kEdgeEnds, kEdgeCosts}) {
      if (!lists_.is_present[list]) {
        throw InputError(fmt::format("{} is missing; add it as a list of lists", kListPaths[list]));
      }
    }
    expect_same_length(kIntervals, kNodeCosts);
    expect_same_length(kUsages, kNodeCosts);
    expect_same_length(kEdgeCosts, kEdgeEnds);
    add_nodes();
    add_edges();
    problem_.tables = std::move(lists_.tables);
    return std::move(problem_);
  }

 private:
  void expect_same_length(ListId list, ListId other) const {
    if (lists_.rows[list].size() == lists_.rows[other].size()) return;
    throw InputError(fmt::format("{} has {} rows, but {} has {}; they must have as many",
                                 kListPaths[list], lists_.rows[list].size(), kListPaths[other],
                                 lists_.rows[other].size()));
  }

  Table row(ListId list, std::size_t index, std::size_t size, std::string_view why) const {
    const Table values = lists_.tables[lists_.rows[list][index]];
    if (values.size() == size) return values;
    throw InputError(fmt::format("{}[{}] has {} numbers, but needs {}: {}", kListPaths[list], index,
                                 values.size(), size, why));
  }

  std::size_t strategy_count(std::size_t node) const {
    return lists_.tables[problem_.node_costs[node]].size();
  }

  void add_nodes() {
    problem_.node_costs = lists_.rows[kNodeCosts];
    // Times may be any numbers. Only their order matters.
    std::vector<std::int64_t> times;
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      std::ranges::copy(row(kIntervals, node, 2, "a start and an end"), std::back_inserter(times));
    }
    std::vector<std::int64_t> distinct = times;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    problem_.step_count = static_cast<TimePoint>(distinct.size());
    const auto step_of = [&](std::size_t i) {
      return static_cast<TimePoint>(std::ranges::lower_bound(distinct, times[i]) -
                                    distinct.begin());
    };

    WideCost most_memory = 0;
    for (NodeId node = 0; node < problem_.node_count(); ++node) {
      if (strategy_count(node) == 0) {
        throw InputError(fmt::format("{}[{}] is empty; a node needs at least one strategy",
                                     kListPaths[kNodeCosts], node));
      }
      const Table usages = row(kUsages, node, strategy_count(node), "one for each of its costs");
      const MemoryTerm term{node, step_of(2 * std::size_t{node}),
                            step_of(2 * std::size_t{node} + 1), lists_.rows[kUsages][node]};
      if (term.begin > term.end) {
        throw InputError(fmt::format("{}[{}] ends before it starts; write [start, end]",
                                     kListPaths[kIntervals], node));
      }
      if (term.begin == term.end) continue;
      problem_.node_memory.push_back(term);
      most_memory += std::ranges::max(usages);
    }
    if (most_memory > kLargestMemory) {
      throw InputError(fmt::format("{} can add up to more than 2^61; count in a larger unit",
                                   kListPaths[kUsages]));
    }
  }

  void add_edges() {
    for (std::size_t id = 0; id < lists_.rows[kEdgeEnds].size(); ++id) {
      const Table ends = row(kEdgeEnds, id, 2, "the two nodes that it joins");
      if (std::ranges::max(ends) >= problem_.node_count()) {
        throw InputError(fmt::format("{}[{}] names node {}, but there are only {}, counted from 0",
                                     kListPaths[kEdgeEnds], id, std::ranges::max(ends),
                                     problem_.node_count()));
      }
      const Edge edge{static_cast<NodeId>(ends[0]), static_cast<NodeId>(ends[1]),
                      lists_.rows[kEdgeCosts][id]};
      row(kEdgeCosts, id, strategy_count(edge.first) * strategy_count(edge.second),
          "one for each pair of its nodes' strategies");
      problem_.edges.push_back(edge);
    }
  }

  Lists lists_;
  Problem problem_;
};

}  // namespace

bool starts_contest_problem(std::string_view head) {
  boost::json::basic_parser<ListCollector> parser{boost::json::parse_options()};
  try {
    JsonHandler::Error ignored;
    parser.write_some(true, head.data(), head.size(), ignored);
  } catch (const InputError&) {
    // Reading the whole file reports the fault, if it is a contest problem.
  }
  return std::ranges::count(parser.handler().lists.is_present, true) > 0;
}

Problem read_contest_problem(InputFile& file) {
  Lists lists =
      parse_events<ListCollector>(file, std::mem_fn(&ListCollector::expect_within_limits)).lists;
  return ProblemBuilder(std::move(lists)).run();
}

}  // namespace shardwright
