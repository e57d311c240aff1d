#pragma once

#include <filesystem>
#include <functional>
#include <ostream>

// Both throw an InputError that names the path and the cause.
namespace shardwright {

// Finds out, before the work is done, whether its result could be written.
void expect_writable(const std::filesystem::path& path);

// Replaces the file in one step, so that a failure leaves an earlier one intact.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace shardwright
