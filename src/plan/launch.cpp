#include "plan/launch.h"

#include <array>
#include <boost/algorithm/string/predicate.hpp>

namespace shardwright {
namespace {

constexpr std::array<std::string_view, 4> kLauncherNames{"megatron", "torchtitan", "deepspeed",
                                                         "maxtext"};

}  // namespace

std::string_view name_of(Launcher launcher) {
  return kLauncherNames[static_cast<std::size_t>(launcher)];
}

std::optional<Launcher> launcher_named(std::string_view name) {
  for (std::size_t i = 0; i < kLauncherNames.size(); ++i) {
    if (boost::iequals(name, kLauncherNames[i])) return static_cast<Launcher>(i);
  }
  return std::nullopt;
}

}  // namespace shardwright
