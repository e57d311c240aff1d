#pragma once

#include <filesystem>
#include <functional>
#include <ostream>

// A failure is an InputError that names the path and the cause.
namespace shardwright {

// The file that is meant, even if it does not exist yet. Replacing that one leaves links intact.
std::filesystem::path behind_links(std::filesystem::path path);

// Finds out, before the work is done, whether its result could be written.
void expect_writable(const std::filesystem::path& path);

// They need not exist yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);
// Refuses an output that would replace an input, which is called `what`.
void expect_different(const std::filesystem::path& output, const std::filesystem::path& input,
                      std::string_view what);

// Replaces the file in one step, so that a failure leaves an earlier one intact.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace shardwright
