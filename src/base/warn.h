#pragma once

#include <functional>
#include <string>

namespace shardwright {

// Tells the user of something that does not stop the work.
using Warn = std::function<void(const std::string&)>;

}  // namespace shardwright
