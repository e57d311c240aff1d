#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <ostream>

// Output to a file that the process was given open, such as standard output. Writing through the
// descriptor keeps its position, so `>> log.txt` appends. Opening the path again would not.
namespace shardwright {

// The descriptor that an output's path stands for: "-", /dev/stdout, /dev/fd/3, a link to one of
// those, or the plain file that standard output or standard error is redirected to.
std::optional<int> descriptor_named(const std::filesystem::path& path);

// True if writing to the path would mix with what is printed on standard output.
bool is_standard_output(const std::filesystem::path& path);

// Both return 0, or the errno of a failure. The first one writes nothing.
int probe_descriptor(int descriptor);
int write_to_descriptor(int descriptor, const std::function<void(std::ostream&)>& write);

}  // namespace shardwright
