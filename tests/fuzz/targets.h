// The fuzz targets. Each takes any bytes, and returns an error if the product broke a promise.
// Refusing the bytes breaks none. The seeds and past failures of a target are in inputs/NAME.
#pragma once

#include <vector>

#include "absl/status/status.h"

namespace fairshare::fuzz {

struct Word;

absl::Status TryAmounts(const std::string& input);
absl::Status TryQueueFile(const std::string& input);
absl::Status TryYarn(const std::string& input);
absl::Status TryYunikorn(const std::string& input);
absl::Status TryScenario(const std::string& input);
absl::Status TryWorkloadLog(const std::string& input);
absl::Status TryStoredRecords(const std::string& input);
absl::Status TryCalls(const std::string& input);

const std::vector<Word>& RecordWords();
const std::vector<Word>& CallWords();

struct Target {
  std::string name;
  absl::Status (*run)(const std::string& input);
  const std::vector<Word>& (*words)() = nullptr;  // If its input is lines of messages.
};

inline std::vector<Target> Targets() {
  return {{"amounts", TryAmounts},
          {"queue_file", TryQueueFile},
          {"yarn", TryYarn},
          {"yunikorn", TryYunikorn},
          {"scenario", TryScenario},
          {"workload_log", TryWorkloadLog},
          {"stored_records", TryStoredRecords, RecordWords},
          {"calls", TryCalls, CallWords}};
}

}  // namespace fairshare::fuzz
