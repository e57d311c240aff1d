#pragma once

#include <array>
#include <string_view>

#include "mindspore/layout/redistribution.h"
#include "mindspore/options/option_values.h"

namespace shardwright::mindspore {

// What an operator, an edge or a whole plan costs on each device, in bytes.
struct CostRecord {
  double computation = 0;
  double communication = 0;
  double communication_without_parameter = 0;
  double communication_with_partial_para = 0;
  double communication_forward = 0;
  double communication_redis_forward = 0;  // This and the next are for edges only.
  double communication_redis_backward = 0;
  double memory_with_reuse = 0;
};

// The fields of a CostRecord, under MindSpore's names.
inline constexpr std::array<std::pair<std::string_view, double CostRecord::*>, 8> kRecordFields{{
    {"computation_cost", &CostRecord::computation},
    {"communication_cost", &CostRecord::communication},
    {"communication_without_parameter", &CostRecord::communication_without_parameter},
    {"communication_with_partial_para", &CostRecord::communication_with_partial_para},
    {"communication_forward", &CostRecord::communication_forward},
    {"communication_redis_forward", &CostRecord::communication_redis_forward},
    {"communication_redis_backward", &CostRecord::communication_redis_backward},
    {"memory_with_reuse", &CostRecord::memory_with_reuse},
}};

// An operator's cost in bytes, before the bonus for data parallelism and the surcharges on
// transfers.
struct RawCost {
  double computation = 0;
  double forward = 0;
  double gradient = 0;  // The bytes of its parameters' gradients that are all-reduced.
};

// Applies MindSpore's cost options: it turns raw bytes into records, and records into the
// objective.
class CostWeights {
 public:
  explicit CostWeights(const OptionValues& options) : options_(options) {}

  // These two leave the memory at 0.
  CostRecord operator_record(RawCost raw, bool is_data_parallel) const;
  CostRecord edge_record(const RedistributionCost& elements, int element_bytes) const;

  CostRecord sum(const CostRecord& a, const CostRecord& b) const;
  double objective(const CostRecord& record) const;

 private:
  double refined(double bytes) const;

  OptionValues options_;
};

}  // namespace shardwright::mindspore
