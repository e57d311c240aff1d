#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cost/time/time_model.h"

namespace shardwright {

// Lists meshes of one number of devices. Any axis can have any use, so meshes differ only by the
// sizes of their axes. The names are hints for the reader, and what pins refer to.
class MeshCatalogue {
 public:
  static constexpr std::size_t kMostAxes = 3;

  // `model` may be on any mesh.
  MeshCatalogue(std::int64_t devices, const TimeModel& model, std::vector<std::string> pins);

  // The meshes that people commonly use for such a model, the likeliest first.
  std::vector<Mesh> usual() const;
  // Every mesh with this many axes, from 1 to kMostAxes.
  std::vector<Mesh> with_axes(std::size_t count) const;
  // Meshes whose last axis fills a node, with a context axis of a few devices before it. Empty if
  // the model has no sequence.
  std::vector<Mesh> with_short_context_axis() const;
  // Meshes of three axes that differ little from `mesh`: those that split one of its two axes, or
  // that move a prime factor between two of its three. Changes to the inner axes come first.
  std::vector<Mesh> near(const Mesh& mesh) const;
  bool has_meshes_of_more_axes() const;
  // Pins refer to axes by name, so with them a mesh of the same sizes and other names may be
  // faster.
  bool do_names_matter() const { return !pins_.empty(); }

 private:
  Mesh named(const Shape& sizes) const;
  bool is_pinned(std::string_view axis) const;

  std::int64_t devices_;
  std::vector<std::string> pins_;
  std::int64_t node_size_;
  std::int64_t outermost_unit_;  // The devices of a node, or of a rack if the cluster has racks.
  std::int64_t expert_count_;
  std::int64_t batch_size_;
  std::int64_t sequence_length_;
};

bool have_same_sizes(const Mesh& one, const Mesh& other);
// Rising, without repeats.
std::vector<std::int64_t> divisors_of(std::int64_t number);
std::vector<std::int64_t> prime_factors_of(std::int64_t number);

}  // namespace shardwright
