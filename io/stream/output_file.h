#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string_view>

// The files that commands write. The path "-" means standard output. A failure is an InputError
// that names the path and the cause.
namespace shardwright {

// The file that a link leads to, even if it does not exist yet. Replacing it leaves links intact.
std::filesystem::path behind_links(std::filesystem::path path);

// Finds a bad path, a full disk or a closed pipe before the work is done. Leaves the file as it is.
void expect_writable(const std::filesystem::path& path);

// The files need not exist yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);
// Refuses an output that would replace an input. The message calls that input `what`.
void expect_different(const std::filesystem::path& output, const std::filesystem::path& input,
                      std::string_view what);

// Replaces a plain file in one step, so that a failure leaves an earlier one intact. A device, a
// pipe or a descriptor that is already open is written in place.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace shardwright
