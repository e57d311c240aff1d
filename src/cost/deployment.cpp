#include "cost/deployment.h"

namespace shardwright {

std::string_view name_of(CostModel model) {
  return model == CostModel::time ? "time" : "mindspore";
}

}  // namespace shardwright
