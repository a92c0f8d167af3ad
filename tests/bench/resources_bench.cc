#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "resources/resources.h"

namespace fairshare {
namespace {

Resources FourKinds() {
  Quantities quantities;
  for (const Kind kind : {kCpu, kMemory, kDisk, kGpu}) quantities[kind] = 1000 + kind;
  return Resources(quantities);
}

// A node with 8 devices, 4 port ranges, 4 volumes and 2 reservations.
Resources HeavyNode() {
  Resources node = FourKinds();
  HeavyResources& heavy = node.mutable_heavy();
  for (int i = 0; i < 8; ++i) heavy.devices[absl::StrCat("gpu", i)] = 1000;
  for (int i = 0; i < 4; ++i) heavy.ports.Add({31000 + 100 * i, 31050 + 100 * i});
  for (int i = 0; i < 4; ++i)
    heavy.volumes[absl::StrCat("volume", i)] = {.bytes = 1 << 30, .holders = 1};
  for (int i = 0; i < 2; ++i) heavy.reservations[absl::StrCat("root.q", i)][kGpu] = 1000;
  return node;
}

template <typename Value, typename Operation>
void Arithmetic(benchmark::State& timer, Value total, Operation operation) {
  Value operand = total;
  for ([[maybe_unused]] const auto round : timer) {
    benchmark::DoNotOptimize(&operand);
    operation(total, operand);
    benchmark::DoNotOptimize(&total);
  }
}

constexpr auto kAddTo = [](auto& total, const auto& r) { total += r; };
constexpr auto kTakeFrom = [](auto& total, const auto& r) { total -= r; };
constexpr auto kSum = [](auto& total, const auto& r) { total = total + r; };
constexpr auto kDifference = [](auto& total, const auto& r) { total = total - r; };

BENCHMARK_CAPTURE(Arithmetic, quantities_add_to, FourKinds().quantities(), kAddTo);
BENCHMARK_CAPTURE(Arithmetic, quantities_take_from, FourKinds().quantities(), kTakeFrom);
BENCHMARK_CAPTURE(Arithmetic, quantities_sum, FourKinds().quantities(), kSum);
BENCHMARK_CAPTURE(Arithmetic, quantities_difference, FourKinds().quantities(), kDifference);
BENCHMARK_CAPTURE(Arithmetic, resources_add_to, FourKinds(), kAddTo);
BENCHMARK_CAPTURE(Arithmetic, resources_take_from, FourKinds(), kTakeFrom);
BENCHMARK_CAPTURE(Arithmetic, resources_sum, FourKinds(), kSum);
BENCHMARK_CAPTURE(Arithmetic, resources_difference, FourKinds(), kDifference);

// scripts/instructions counts what this function executes.
[[gnu::noinline]] void CountedArithmetic(benchmark::State& timer, Resources& total,
                                         const Resources& plain) {
  for ([[maybe_unused]] const auto round : timer) {
    total += plain;
    benchmark::DoNotOptimize(&total);
    total -= plain;
    benchmark::DoNotOptimize(&total);
  }
}

void ArithmeticOnATotalThatIs(benchmark::State& timer, bool heavy) {
  Resources total = heavy ? HeavyNode() : FourKinds();
  CountedArithmetic(timer, total, FourKinds());
}
BENCHMARK_CAPTURE(ArithmeticOnATotalThatIs, plain, false)->Iterations(100'000);
BENCHMARK_CAPTURE(ArithmeticOnATotalThatIs, heavy, true)->Iterations(100'000);

// What Resources would be without the pointer.
struct DeepResources {
  explicit DeepResources(const Resources& from)
      : quantities(from.quantities()), part(*from.heavy()) {}
  const HeavyResources* heavy() const { return &part; }
  HeavyResources& mutable_heavy() { return part; }

  Quantities quantities;
  HeavyResources part;
};

template <typename Value>
void HeavyCopy(benchmark::State& timer) {
  const Value original(HeavyNode());
  for ([[maybe_unused]] const auto round : timer) {
    Value copy = original;
    benchmark::DoNotOptimize(&copy);
  }
}

template <typename Value>
void HeavyRead(benchmark::State& timer) {
  Value value(HeavyNode());
  for ([[maybe_unused]] const auto round : timer) {
    benchmark::DoNotOptimize(&value);
    benchmark::DoNotOptimize(value.heavy()->ports.ranges().front().last + 1);
  }
}

template <typename Value>
void HeavyCopyAndFirstWrite(benchmark::State& timer) {
  const Value original(HeavyNode());
  for ([[maybe_unused]] const auto round : timer) {
    Value copy = original;
    copy.mutable_heavy().ports.Remove({31000, 31000});
    benchmark::DoNotOptimize(&copy);
  }
}

BENCHMARK(HeavyCopy<Resources>);
BENCHMARK(HeavyCopy<DeepResources>);
BENCHMARK(HeavyRead<Resources>);
BENCHMARK(HeavyRead<DeepResources>);
BENCHMARK(HeavyCopyAndFirstWrite<Resources>);
BENCHMARK(HeavyCopyAndFirstWrite<DeepResources>);

}  // namespace
}  // namespace fairshare
