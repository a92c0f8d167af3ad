// Counts calls to operator new. It replaces the global one, so it is a program of its own.
#include <cstdlib>
#include <new>

#include "resources/resources.h"
#include "support/matchers.h"
#include "support/random_cluster.h"
#include "support/scheduler_peer.h"

namespace {
size_t heap_allocations = 0;
}  // namespace

// Out of line, or GCC sees a `new` paired with `free`.
[[gnu::noinline]] void* operator new(size_t size) {
  ++heap_allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++heap_allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace fairshare {
namespace {

template <typename Work>
size_t AllocationsIn(const Work& work) {
  const size_t before = heap_allocations;
  work();
  return heap_allocations - before;
}

TEST(HeapUse, NoneInArithmeticOrCopiesUntilAWrite) {
  Resources heavy;
  heavy.mutable_heavy().devices["gpu0"] = 1000;
  Quantities half_a_core;
  half_a_core[kCpu] = 500;
  const Resources small(half_a_core);
  Resources total;
  EXPECT_EQ(AllocationsIn([&] {
              total = heavy;
              total += small;
              total = total + small + small;
              total = total - small;
              total -= small;
            }),
            0);
  EXPECT_EQ(total.quantities()[kCpu], 500);
  EXPECT_GT(AllocationsIn([&] { total.mutable_heavy(); }), 0);
}

TEST(HeapUse, NoneInPushingUp) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    std::vector<std::string> leaves;
    Config config = RandomConfig(dice, leaves);
    AddRandomLimits(dice, config.root);
    Scheduler core(config, {});
    ASSERT_TRUE(
        IsOk(core.Register({{.node = RandomNode(dice, "n0")}, {.node = RandomNode(dice, "n1")}})));
    core.WorkOnShares();
    std::vector<Request*> requests;
    for (int i = 0; i < 30; ++i) {
      for (const auto& request : core.Submit(RandomApp(dice, leaves)).value()->requests)
        requests.push_back(request.get());
    }
    core.RenewShares();
    EXPECT_EQ(AllocationsIn([&] {
                for (int step = 0; step < 2000; ++step) {
                  Request& request = *dice.From(requests);
                  const int64_t running =
                      request.pending > 0 && (request.running == 0 || dice.OneIn(2)) ? 1 : -1;
                  SchedulerPeer(core).ledger.PushUp(request, running, -running);
                }
              }),
              0)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace fairshare
