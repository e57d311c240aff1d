#pragma once

#include <compare>
#include <cstddef>
#include <iterator>
#include <vector>

// Iterators and slices for lists whose `operator[]` works an element out and returns it by value.
namespace shardwright {

// Boost's iterator_interface would supply most of these operators, but not under Clang 14.
template <class List, class Value>
class IndexIterator {
 public:
  // NOLINTBEGIN(readability-identifier-naming)
  using iterator_category = std::random_access_iterator_tag;
  using value_type = Value;
  using difference_type = std::ptrdiff_t;
  using pointer = void;
  using reference = Value;
  // NOLINTEND(readability-identifier-naming)

  IndexIterator() = default;
  IndexIterator(const List* list, std::size_t index) : list_(list), index_(index) {}

  Value operator*() const { return (*list_)[index_]; }
  Value operator[](std::ptrdiff_t distance) const { return *(*this + distance); }

  IndexIterator operator+(std::ptrdiff_t distance) const { return {list_, index_ + distance}; }
  IndexIterator operator-(std::ptrdiff_t distance) const { return *this + -distance; }
  friend IndexIterator operator+(std::ptrdiff_t distance, IndexIterator at) {
    return at + distance;
  }
  IndexIterator& operator+=(std::ptrdiff_t distance) { return *this = *this + distance; }
  IndexIterator& operator-=(std::ptrdiff_t distance) { return *this += -distance; }
  IndexIterator& operator++() { return *this += 1; }
  IndexIterator& operator--() { return *this -= 1; }
  IndexIterator operator++(int) { return ++*this - 1; }
  IndexIterator operator--(int) { return --*this + 1; }

  std::ptrdiff_t operator-(const IndexIterator& other) const {
    return static_cast<std::ptrdiff_t>(index_ - other.index_);
  }
  bool operator==(const IndexIterator& other) const { return index_ == other.index_; }
  std::strong_ordering operator<=>(const IndexIterator& other) const {
    return index_ <=> other.index_;
  }

 private:
  const List* list_ = nullptr;
  std::size_t index_ = 0;
};

// The elements [first, end) of a list, which must outlive the slice and must not be moved.
template <class List, class Value>
class ListSlice {
 public:
  ListSlice() = default;
  ListSlice(const List* list, std::size_t first, std::size_t end)
      : list_(list), first_(first), end_(end) {}

  std::size_t size() const { return end_ - first_; }
  bool empty() const { return first_ == end_; }
  Value operator[](std::size_t index) const { return (*list_)[first_ + index]; }
  Value front() const { return (*list_)[first_]; }
  Value back() const { return (*list_)[end_ - 1]; }
  IndexIterator<List, Value> begin() const { return {list_, first_}; }
  IndexIterator<List, Value> end() const { return {list_, end_}; }
  std::vector<Value> to_vector() const { return {begin(), end()}; }

 private:
  const List* list_ = nullptr;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
};

// The base class of a `List` that has `size` and `operator[]`.
template <class List, class Value>
class IndexedList {
 public:
  using Slice = ListSlice<List, Value>;

  bool empty() const { return self()->size() == 0; }
  Value front() const { return (*self())[0]; }
  Value back() const { return (*self())[self()->size() - 1]; }
  IndexIterator<List, Value> begin() const { return {self(), 0}; }
  IndexIterator<List, Value> end() const { return {self(), self()->size()}; }
  Slice slice(std::size_t first, std::size_t last) const { return {self(), first, last}; }

 private:
  const List* self() const { return static_cast<const List*>(this); }
};

}  // namespace shardwright
