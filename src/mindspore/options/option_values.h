#pragma once

#include <cstdint>
#include <string>

#include "cost/deployment.h"
#include "shardwright/mindspore_options.h"

namespace shardwright {

// MindSpore's options as the code reads them. option_table.cpp has their names, defaults and
// ranges.
struct OptionValues : StrategySwitches {
  double memory_capacity_bytes = 0;
  double alpha = 0;
  double beta = 0;
  double gamma = 0;
  double small_transfer_bytes = 0;
  double small_transfer_price = 0;
  double large_transfer_surcharge = 0;
  std::int64_t run_phase = 0;

  std::int64_t fusion_algorithm = 0;
  std::int64_t fusion_times = 0;
  double fusion_tail_share = 0;
  double fusion_tail_time = 0;
  double fusion_inherent_time = 0;
  double fusion_time_per_element = 0;
  double fusion_time_per_depth = 0;

  bool approximates = false;
  double epsilon = 0;

  bool drops_dominated = false;
  bool overwrites_strategies = false;
  bool uses_all_to_all = false;

  bool has_depth_shares() const {
    return fusion_times >= 2 && fusion_tail_share >= 0 && fusion_tail_share < 1;
  }
  bool fuses_by_depth() const {
    return fusion_algorithm == 2 || (fusion_algorithm == 1 && has_depth_shares());
  }
};

OptionValues values_of(const MindSporeOptions& options, CostModel model);

// The given options, without those that were set to their defaults.
MindSporeOptions changed_options(const MindSporeOptions& options, CostModel model);

// The value in a form that both `set_text` and a JSON parser read.
std::string to_string(const MindSporeOptions::Value& value);

}  // namespace shardwright
