// Times, sizes and lists in Slurm's notations.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/slurm_notation.h"

namespace fairshare::slurm {

// "now+1hour", "tomorrow", "16:00", "2026-12-31T16:00" and the like. A time of day that has passed
// is tomorrow's if `ahead`.
std::optional<absl::Time> ParseMoment(const std::string& text, bool ahead);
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
