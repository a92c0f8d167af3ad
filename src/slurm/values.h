// Times, sizes and lists in Slurm's notations.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace fairshare::slurm {

inline constexpr double kMebibyte = 1 << 20;

// "90", "90:30", "1:30:00" or "1-12", rounded up to minutes. Zero and UNLIMITED are infinite.
std::optional<absl::Duration> ParseTimeLimit(const std::string& text);
// "now+1hour", "tomorrow", "16:00", "2026-12-31T16:00" and the like. A time of day that has passed
// is tomorrow's if `ahead`.
std::optional<absl::Time> ParseMoment(const std::string& text, bool ahead);
// "500", "2G" or "220Gb", in bytes. With no unit it is in MiB.
std::optional<double> ParseSize(const std::string& text);
// "1,4-9:2", sorted.
std::optional<std::vector<int64_t>> ParseIndexList(const std::string& text);

// "5:00" as squeue has it, or with `padded` "00:05:00".
std::string SpanText(std::optional<double> seconds, bool padded);
std::string MomentText(std::optional<double> unix_seconds, const std::string& otherwise);
// "1500M" or "2G".
std::string SizeText(double bytes);
// "2(x3),1"
std::string CountsText(const std::vector<int>& counts);
// The name of this process's Unix account.
std::string OwnName();

}  // namespace fairshare::slurm
