#include "mindspore/plan/names.h"

#include <boost/algorithm/string.hpp>
#include <map>
#include <set>

namespace shardwright::mindspore {
namespace {

using Path = std::vector<std::string>;

Path split_path(std::string_view text, std::string_view separators) {
  Path parts;
  boost::split(parts, text, boost::is_any_of(separators));
  std::erase(parts, "");
  return parts;
}

Path parent_of(Path path) {
  if (!path.empty()) path.pop_back();
  return path;
}

struct ScopedName {
  Path cells;  // The enclosing cells, each named by the attribute that holds it.
  std::string type;
};

std::optional<ScopedName> parse_scoped_name(std::string_view name) {
  constexpr std::string_view kMark = "-op";
  const std::size_t mark = name.rfind(kMark);
  if (mark == std::string_view::npos) return std::nullopt;
  ScopedName scoped{split_path(name.substr(0, mark), "/"), ""};
  const std::string_view number = name.substr(mark + kMark.size());
  if (number.empty() || !boost::all(number, boost::is_digit()) || scoped.cells.size() < 2) {
    return std::nullopt;
  }
  scoped.type = scoped.cells.back();
  scoped.cells.pop_back();
  for (std::string& cell : scoped.cells) cell = cell.substr(0, cell.rfind('-'));
  return scoped;
}

// MindSpore derives the strategies of reshapes and of its own inner operators.
bool needs_no_strategy(const ScopedName& name) {
  return name.type == "Reshape" || name.type.starts_with('_');
}

bool have_same_ranks(const std::vector<Shape>& one, const std::vector<Shape>& other) {
  return std::ranges::equal(one, other, {}, &Shape::size, &Shape::size);
}

class Matcher {
 public:
  Matcher(std::vector<KeyedStrategy>& saved, const std::vector<PrimitiveStrategy>& primitives)
      : primitives_(primitives) {
    for (KeyedStrategy& entry : saved) {
      const std::optional<ScopedName> name = parse_scoped_name(entry.key);
      if (name && needs_no_strategy(*name)) continue;
      entries_.push_back({&entry, name.value_or(ScopedName())});
    }
  }

  void match_equal_names() {
    std::map<std::string_view, const PrimitiveStrategy*> by_name;
    for (const PrimitiveStrategy& one : primitives_) by_name.emplace(one.name, &one);
    for (Entry& entry : entries_) {
      const auto same = by_name.find(entry.saved->key);
      if (same != by_name.end()) assign({{same->second}, {&entry}});
    }
  }

  // `cell_of` guesses the cell that holds an operator. Wrappers may stand before it in a name.
  void match_by_cell(const std::function<std::optional<Path>(const PrimitiveStrategy&)>& cell_of) {
    std::map<std::pair<std::string, Path>, Group> groups;
    for (const PrimitiveStrategy& one : primitives_) {
      const std::optional<Path> cell = taken_.contains(&one) ? std::nullopt : cell_of(one);
      if (cell) groups[{one.type, *cell}].primitives.push_back(&one);
    }
    for (Entry& entry : entries_) {
      const Path& cells = entry.name.cells;
      for (std::ptrdiff_t first = 0; !entry.is_matched && first <= std::ssize(cells); ++first) {
        const auto group = groups.find({entry.name.type, {cells.begin() + first, cells.end()}});
        if (group == groups.end()) continue;
        group->second.entries.push_back(&entry);
        break;
      }
    }
    for (const auto& group : groups) assign(group.second);
  }

  std::vector<std::string> unmatched_keys() const {
    std::vector<std::string> keys;
    for (const Entry& entry : entries_) {
      if (!entry.is_matched) keys.push_back(entry.saved->key);
    }
    return keys;
  }

 private:
  struct Entry {
    KeyedStrategy* saved = nullptr;
    ScopedName name;
    bool is_matched = false;
  };
  struct Group {
    std::vector<const PrimitiveStrategy*> primitives;
    std::vector<Entry*> entries;
  };

  // MindSpore does not number a cell's operators in the order of the graph, so several can only be
  // matched if they all have the same cuts.
  static bool is_unambiguous(const Group& group) {
    return std::ranges::all_of(group.primitives, [&](const PrimitiveStrategy* one) {
      return one->cuts == group.primitives[0]->cuts;
    });
  }

  void assign(const Group& group) {
    const auto fits = [](const Entry* entry, const PrimitiveStrategy* primitive) {
      return have_same_ranks(entry->saved->cuts, primitive->cuts);
    };
    if (!std::ranges::equal(group.entries, group.primitives, fits) || !is_unambiguous(group))
      return;
    for (std::size_t i = 0; i < group.entries.size(); ++i) {
      group.entries[i]->saved->cuts = group.primitives[i]->cuts;
      group.entries[i]->is_matched = true;
      taken_.insert(group.primitives[i]);
    }
  }

  const std::vector<PrimitiveStrategy>& primitives_;
  std::vector<Entry> entries_;
  std::set<const PrimitiveStrategy*> taken_;
};

}  // namespace

bool is_scoped_name(std::string_view name) { return parse_scoped_name(name).has_value(); }

std::vector<std::string> rewrite_saved(std::vector<KeyedStrategy>& saved,
                                       const std::vector<PrimitiveStrategy>& primitives) {
  Matcher matcher(saved, primitives);
  matcher.match_equal_names();
  matcher.match_by_cell([](const PrimitiveStrategy& one) { return split_path(one.name, "./"); });
  matcher.match_by_cell([](const PrimitiveStrategy& one) {
    const Path cell = parent_of(split_path(one.weight, "./"));
    return cell.empty() ? std::nullopt : std::optional(cell);
  });
  matcher.match_by_cell(
      [](const PrimitiveStrategy& one) { return parent_of(split_path(one.name, "./")); });
  return matcher.unmatched_keys();
}

}  // namespace shardwright::mindspore
