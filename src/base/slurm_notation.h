// Spans of time and sizes as Slurm writes them, in its files and on its command lines.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace fairshare::slurm {

inline constexpr double kMebibyte = 1 << 20;

// "90", "90:30", "1:30:00" or "1-12", rounded up to minutes. Zero and UNLIMITED are infinite.
std::optional<absl::Duration> ParseTimeLimit(const std::string& text);
// "500", "2G" or "220Gb", in bytes. With no unit it is in MiB.
std::optional<double> ParseSize(const std::string& text);

}  // namespace fairshare::slurm
