#pragma once

#include <cstdint>
#include <string_view>

namespace shardwright {

// Restrictions on the strategies that both cost models obey. Users set them through --tie-layers
// and through MindSpore's options of the same meaning.
struct StrategySwitches {
  bool ties_layers = false;  // Repeated layers share their strategies.
  bool ties_clones = false;  // So do the copies of an operator in several subgraphs.
  bool fully_uses_devices = false;
  bool follows_elementwise = false;  // An elementwise result is never resharded.
  bool aligns_slices = false;        // A MatMul's slices are multiples of `slice_alignment`.
  std::int64_t slice_alignment = 0;
};

// `aligns_slices` applies only to these operators, and under `fully_uses_devices` only they may not
// run whole on every device.
bool is_matmul(std::string_view type_name);
// Whether `follows_elementwise` applies to the results of this type of operator.
bool leads_its_readers(std::string_view type_name);

}  // namespace shardwright
