// Searches a model in its regions and then in one piece, for equal rounds. Prints both as JSON.
#include <fmt/format.h>

#include "api/request/instance.h"
#include "cli/arguments.h"
#include "search/search.h"

// The arguments are those of `shardwright solve`.
int main(int argc, char** argv) try {
  using namespace shardwright;
  const auto request = std::get<SolveRequest>(parse_command_line({argv + 1, argv + argc}).command);
  const Instance instance(request.input, request.problem);
  const std::unique_ptr<PricedModel> model = instance.model()->price(instance.model()->deployment);
  for (const std::optional<RegionId> count : {std::optional<RegionId>(), {1}}) {
    SearchSettings settings;
    settings.rounds = request.search.rounds.value();
    settings.seed = request.search.seed;
    settings.presolve.region_count = count;
    const SearchResult result = search(model->source(), settings, Communicator());
    fmt::print("{{\"regions\": {}, \"cost\": {}}}\n", result.statistics.region_count,
               result.solution.cost);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
