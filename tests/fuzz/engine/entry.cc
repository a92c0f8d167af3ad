// What libFuzzer calls. FUZZ_TARGET names the target, so that one program serves for all.
#include <google/protobuf/stubs/logging.h>

#include <cstdlib>
#include <iostream>

#include "fuzz/engine/mutations.h"
#include "fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace fairshare::fuzz {
namespace {

const Target& ChosenTarget() {
  static const Target kChosen = [] {
    const char* const name = std::getenv("FUZZ_TARGET");  // NOLINT(concurrency-mt-unsafe)
    for (const Target& target : Targets()) {
      if (name != nullptr && target.name == name) return target;
    }
    std::cerr << "FUZZ_TARGET must be the name of a folder in tests/fuzz/inputs\n";
    std::_Exit(2);
  }();
  return kChosen;
}

std::string TextOf(const uint8_t* data, size_t size) { return {data, data + size}; }

// libFuzzer takes 0 to mean that it should try another mutation.
size_t Deliver(const std::string& text, uint8_t* out, size_t max_size) {
  if (text.size() > max_size) return 0;
  std::ranges::copy(text, out);
  return text.size();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const google::protobuf::LogSilencer kQuiet;
  const absl::Status status = ChosenTarget().run(TextOf(data, size));
  if (status.ok()) return 0;
  std::cerr << "broken promise: " << status.message() << "\n";
  std::abort();
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  const std::string text = TextOf(data, size);
  // Records as they are stored start with a small number.
  if (ChosenTarget().words != nullptr && (text.empty() || data[0] >= ' '))
    return Deliver(MutateLines(ChosenTarget().words(), text, dice), data, max_size);
  if (dice.OneIn(2)) return LLVMFuzzerMutate(data, size, max_size);
  return Deliver(MutateToken(text, dice), data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  Dice dice(seed);
  // It is offered half of all mutations.
  if (!dice.OneIn(6)) return 0;
  return Deliver(SpliceLines(TextOf(data, size), TextOf(donor, donor_size), dice), out, max_size);
}

}  // namespace fairshare::fuzz
