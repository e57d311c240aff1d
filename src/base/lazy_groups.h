#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/lazy.h"

namespace shardwright {

// A list of lists, each of which is made when it or a near neighbour is first asked for, and is
// then kept. So a rank that reads only its share holds only that. Copies share what has been made.
// Thread-safe.
template <class Value>
class LazyGroups {
 public:
  // Fills an empty list with the values of one group. It must not start parallel work.
  using Maker = std::function<void(std::size_t group, std::vector<Value>& values)>;

  LazyGroups() = default;
  LazyGroups(std::size_t size, Maker make)
      : state_(std::make_shared<const State>(
            State{size, std::move(make), std::vector<Lazy<Page>>(size / kPageLength + 1)})) {}

  // Makes the group now, unless it has been made.
  void prepare(std::size_t group) const { page_of(group); }

  // The share of all groups that have been made, from 0 to 1.
  double share_made() const {
    const auto made = std::ranges::count_if(state_->pages, &Lazy<Page>::is_made);
    return static_cast<double>(made) / static_cast<double>(state_->pages.size());
  }

  std::span<const Value> operator[](std::size_t group) const {
    const Page& page = page_of(group);
    const std::uint32_t* const start = &page.starts[group % kPageLength];
    return {page.values.data() + start[0], page.values.data() + start[1]};
  }

 private:
  static constexpr std::size_t kPageLength = 256;

  struct Page {
    std::vector<std::uint32_t> starts{0};
    std::vector<Value> values;
  };
  struct State {
    std::size_t size = 0;
    Maker make;
    std::vector<Lazy<Page>> pages;
  };

  const Page& page_of(std::size_t group) const {
    const std::size_t number = group / kPageLength;
    return state_->pages[number].get([&] { return make_page(number); });
  }

  Page make_page(std::size_t number) const {
    Page page;
    page.starts.reserve(kPageLength + 1);
    std::vector<Value> values;
    const std::size_t end = std::min((number + 1) * kPageLength, state_->size);
    for (std::size_t group = number * kPageLength; group < end; ++group) {
      values.clear();
      state_->make(group, values);
      page.values.insert(page.values.end(), values.begin(), values.end());
      page.starts.push_back(page.values.size());
    }
    page.values.shrink_to_fit();
    return page;
  }

  std::shared_ptr<const State> state_;
};

}  // namespace shardwright
