#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardwright {

// Bit i stands for mesh axis i.
using AxisSet = std::uint32_t;
constexpr bool contains(AxisSet axes, std::size_t axis) { return (axes >> axis & 1U) != 0; }
constexpr AxisSet only(std::size_t axis) { return AxisSet{1} << axis; }
// Whether all of `axes` come after all of `others`.
constexpr bool are_minor_to(AxisSet axes, AxisSet others) { return others < (axes & (~axes + 1)); }

// Devices on a grid with named axes, numbered row-major: the last axis joins the closest ones.
class Mesh {
 public:
  struct Axis {
    std::string name;
    std::int64_t size = 1;

    bool operator==(const Axis&) const = default;
  };
  static constexpr std::size_t kMostAxes = 16;
  static constexpr std::int64_t kMostDevices = std::int64_t{1} << 20;

  Mesh() = default;
  explicit Mesh(std::vector<Axis> axes);
  // Reads text such as "data=32,model=8".
  static Mesh parse(std::string_view text);

  const std::vector<Axis>& axes() const { return axes_; }
  std::size_t axis_count() const { return axes_.size(); }
  std::int64_t size_of(AxisSet axes) const;
  std::int64_t device_count() const { return size_of(~AxisSet{0}); }
  // The axes over which anything can be split.
  AxisSet axes_above_one() const;
  std::vector<std::string> names_of(AxisSet axes) const;
  std::string to_string() const;

 private:
  std::vector<Axis> axes_;
};

// Users name axes as their launcher does, but a name does not make a pipeline.
bool is_named_like_pipeline(const Mesh::Axis& axis);

}  // namespace shardwright
