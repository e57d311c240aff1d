#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <array>

#include "search/kernels.h"
#include "search/random.h"

// Each kernel on each instruction set, for nodes with few and with many strategies. The names are
// KERNEL/STRATEGIES/INSTRUCTION_SET; kernels.py turns the times into ratios.
namespace shardwright {
namespace {

Values random_values(std::size_t count) {
  Random random(count);
  Values values(count + kPadding);
  for (double& value : values) value = 1e6 * random.uniform();
  return values;
}

void price_table(benchmark::State& state, const Kernels& kernels, std::size_t size) {
  const Values costs = random_values(size * size);
  Values out(size * size);
  while (state.KeepRunning()) {
    kernels.add_scaled(costs.data(), 0.5, costs.data(), out.size(), out.data());
    benchmark::ClobberMemory();
  }
}

void send_message(benchmark::State& state, const Kernels& kernels, std::size_t size) {
  const Values belief = random_values(size);
  const Values matrix = random_values(size * size);
  Values offer(size);
  Values out(size);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(kernels.send_message(belief.data(), 0.5, belief.data(), matrix.data(),
                                                  size, size, offer.data(), out.data()));
  }
}

// One run of the table that a node with two neighbours leaves.
void eliminate(benchmark::State& state, const Kernels& kernels, std::size_t size) {
  const Values matrix = random_values(size * size);
  const std::array<Rows, 3> tables{{{matrix.data(), 0}, {matrix.data(), size}, {&matrix[size], 0}}};
  Values out(size);
  while (state.KeepRunning()) {
    kernels.least_sums(tables.data(), tables.size(), size, size, out.data());
    benchmark::ClobberMemory();
  }
}

void register_all() {
  std::vector<Kernels> all = vector_kernels();
  all.push_back(scalar_kernels());
  const auto add = [&](std::string_view name, auto function) {
    for (const std::size_t size : {8, 32, 128}) {
      for (const Kernels& kernels : all) {
        benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", name, size, kernels.name).c_str(),
                                     function, kernels, size);
      }
    }
  };
  add("send_message", send_message);
  add("least_sums", eliminate);
  add("add_scaled", price_table);
}

}  // namespace
}  // namespace shardwright

int main(int argc, char** argv) {
  shardwright::register_all();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
