#include "io/stream/shared_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/host_name.h"

namespace shardwright {

std::uint64_t read_on_every_rank(const std::filesystem::path& path, const Communicator& ranks,
                                 const std::function<void(InputFile&)>& read) {
  std::uint64_t checksum = 0;
  std::string error;
  try {
    InputFile file(path, ranks);
    read(file);
    checksum = file.checksum();
  } catch (const InputError& own) {
    error = own.what();
  }
  const std::string outcome = error.empty()
                                  ? fmt::format("reads content with the checksum {:016x}", checksum)
                                  : fmt::format("fails ({})", error);
  const std::vector<std::string> outcomes = ranks.all_gather(std::vector{outcome});
  const auto other = std::ranges::adjacent_find(outcomes, std::not_equal_to{});
  if (other == outcomes.end()) {
    if (error.empty()) return checksum;
    throw InputError(fmt::format("{}: {}", path.string(), error));
  }
  const std::vector<std::string> hosts = ranks.all_gather(std::vector{host_name()});
  const auto rank = static_cast<std::size_t>(other - outcomes.begin()) + 1;
  throw InputError(fmt::format(
      "{}: the ranks do not see the same file: rank 0 on {} {}, but rank {} on {} {}; put it on a "
      "shared file system, or copy it to every host",
      path.string(), hosts[0], outcomes[0], rank, hosts[rank], outcomes[rank]));
}

}  // namespace shardwright
