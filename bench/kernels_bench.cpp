#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <array>

#include "machine.h"
#include "search/random.h"
#include "search/simd/kernels.h"

// Each kernel on square tables, for nodes with few and with many strategies. The names are
// KERNEL/STRATEGIES/CASE; kernels.py turns the rates into ratios. In the cases "scalar" and "cache"
// one table is used again and again. In "memory" each call has a table that no cache holds.
namespace shardwright {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{512} << 20;

template <class Real>
std::span<const Real> random_values() {
  static const auto values = [] {
    std::vector<Real, tbb::cache_aligned_allocator<Real>> all(kMemoryBytes / sizeof(Real) +
                                                              kPadding);
    Random random(1);
    for (Real& value : all) value = static_cast<Real>(1e6 * random.uniform());
    return all;
  }();
  return std::span(values).first(kMemoryBytes / sizeof(Real));
}

struct Case {
  Kernels kernels;
  std::uint32_t size = 0;
  bool is_in_cache = true;
};

// Reports two rates. "Items" are the bytes of arithmetic results that the kernel needs, and "bytes"
// are the bytes of the tables that it reads.
template <class Real>
void measure(benchmark::State& state, const Case& task, int operations_per_entry, const auto& run) {
  const std::span<const Real> values = random_values<Real>();
  const std::size_t entries = std::size_t{task.size} * task.size;
  std::size_t start = 0;
  while (state.KeepRunning()) {
    run(&values[start]);
    benchmark::ClobberMemory();
    if (!task.is_in_cache) start = start + 2 * entries <= values.size() ? start + entries : 0;
  }
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(entries * sizeof(Real)));
  state.SetItemsProcessed(state.bytes_processed() * operations_per_entry);
}

void send_message(benchmark::State& state, const Case& task) {
  const float* belief = random_values<float>().data();
  Floats offer(padded(task.size));
  Floats out(padded(task.size));
  measure<float>(state, task, 2, [&](const float* table) {
    task.kernels.send_message(belief, 0.5, belief, {table, task.size, task.size}, offer.data(),
                              out.data());
  });
}

// Computes one row of the table that is left by eliminating a node with two neighbours.
void least_sums(benchmark::State& state, const Case& task) {
  const double* row = random_values<double>().data();
  std::vector<double> out(task.size);
  measure<double>(state, task, 3, [&](const double* table) {
    const std::array<Rows, 3> tables{{{row, 0}, {table, task.size}, {row + task.size, 0}}};
    task.kernels.least_sums(tables.data(), tables.size(), task.size, task.size, out.data());
  });
}

void machine_arithmetic(benchmark::State& state) {
  std::size_t bytes = 0;
  while (state.KeepRunning()) bytes += run_vector_arithmetic();
  state.SetItemsProcessed(static_cast<std::int64_t>(bytes));
}

void machine_memory(benchmark::State& state) {
  const std::span<const float> values = random_values<float>();
  while (state.KeepRunning()) benchmark::DoNotOptimize(read_all(values));
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(kMemoryBytes));
}

void register_kernel(std::string_view name, auto function) {
  for (const std::uint32_t size : {8, 16, 32, 128}) {
    const auto add = [&](std::string_view label, const Case& task) {
      benchmark::RegisterBenchmark(fmt::format("{}/{}/{}", name, size, label).c_str(), function,
                                   task);
    };
    add("scalar", {scalar_kernels(), size, true});
    add("cache", {best_kernels(), size, true});
    add("memory", {best_kernels(), size, false});
  }
}

}  // namespace
}  // namespace shardwright

int main(int argc, char** argv) {
  benchmark::AddCustomContext("instruction_set", shardwright::best_kernels().name);
  benchmark::RegisterBenchmark("arithmetic", shardwright::machine_arithmetic);
  benchmark::RegisterBenchmark("memory", shardwright::machine_memory);
  shardwright::register_kernel("send_message", shardwright::send_message);
  shardwright::register_kernel("least_sums", shardwright::least_sums);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
