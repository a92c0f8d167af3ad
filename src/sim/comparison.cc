#include "sim/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"

namespace fairshare {
namespace {

constexpr double kLeastChange = 0.05;
constexpr double kLeastSeconds = 1;

bool Differ(double before, double after, double least) {
  return std::abs(after - before) > std::max(least, kLeastChange * std::max(before, after));
}

void Decide(bool gains, const std::string& because, v1::Contrast& contrast) {
  contrast.set_verdict(gains ? v1::VERDICT_GAINS : v1::VERDICT_LOSES);
  contrast.set_because(because);
}

bool JudgeByCount(const char* what, int64_t before, int64_t after, v1::Contrast& contrast) {
  if (before == after) return false;
  Decide(after < before, absl::StrCat(what, " ", before, " -> ", after), contrast);
  return true;
}

bool JudgeByTime(const char* what, double before, double after, v1::Contrast& contrast) {
  if (!Differ(before, after, kLeastSeconds)) return false;
  Decide(after < before,
         absl::StrCat(what, " ", DurationText(absl::Seconds(std::round(before))), " -> ",
                      DurationText(absl::Seconds(std::round(after)))),
         contrast);
  return true;
}

// By the kind that changes most.
bool JudgeByUsage(const KindTable& kinds, v1::Contrast& contrast) {
  NamedAmounts before = ToMap(contrast.base().usage());
  NamedAmounts after = ToMap(contrast.other().usage());
  double most = 0;
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    const std::string& name = kinds.name(kind);
    if (!Differ(before[name], after[name], 0)) continue;
    const double change =
        std::abs(after[name] - before[name]) / std::max(before[name], after[name]);
    if (change <= most) continue;
    most = change;
    const auto text = [&](double amount) {
      return FormatAmount(std::round(amount * 100) / 100, kinds.unit(kind));
    };
    Decide(after[name] > before[name],
           absl::StrCat("mean ", name, " ", text(before[name]), " -> ", text(after[name])),
           contrast);
  }
  return most > 0;
}

// Work that all ends uses the same in both runs, so only its times can tell.
void Judge(const KindTable& kinds, v1::Contrast& contrast) {
  const v1::Experience& before = contrast.base();
  const v1::Experience& after = contrast.other();
  if (!contrast.has_base() || !contrast.has_other()) {
    contrast.set_verdict(v1::VERDICT_ONE_SIDE_ONLY);
    return;
  }
  if (JudgeByCount("apps not started", before.not_started(), after.not_started(), contrast) ||
      JudgeByCount("apps failed", before.failed(), after.failed(), contrast))
    return;
  const bool cut_short = before.unfinished() + after.unfinished() > 0;
  if (!(cut_short && JudgeByUsage(kinds, contrast)) &&
      !JudgeByTime("mean wait", before.mean_wait(), after.mean_wait(), contrast) &&
      !JudgeByTime("mean time to finish", before.mean_turnaround(), after.mean_turnaround(),
                   contrast) &&
      !JudgeByTime("longest wait", before.max_wait(), after.max_wait(), contrast))
    contrast.set_verdict(v1::VERDICT_SAME);
}

std::string HeadlineOf(const v1::Comparison& comparison) {
  const v1::Summary& base = comparison.base().summary();
  const v1::Summary& other = comparison.other().summary();
  if (base.rejected() + other.rejected() == 0) return "";
  return absl::StrCat(comparison.other_file(), " rejects ", other.rejected(), " of ",
                      Counted(other.apps(), "app"), ", and ", comparison.base_file(), " rejects ",
                      base.rejected(),
                      ". A rejected app has no wait, so the waits leave those out.");
}

using Experiences = google::protobuf::RepeatedPtrField<v1::Experience>;

template <typename KeyOf>
void Pair(const Experiences& base, const Experiences& other, const KeyOf& key_of,
          const KindTable& kinds, google::protobuf::RepeatedPtrField<v1::Contrast>& out) {
  std::map<std::invoke_result_t<KeyOf, std::string>, v1::Contrast> paired;
  for (const v1::Experience& one : base) *paired[key_of(one.name())].mutable_base() = one;
  for (const v1::Experience& one : other) *paired[key_of(one.name())].mutable_other() = one;
  for (auto& [key, contrast] : paired) {
    contrast.set_name((contrast.has_base() ? contrast.base() : contrast.other()).name());
    Judge(kinds, contrast);
    *out.Add() = std::move(contrast);
  }
}

}  // namespace

void Compare(const KindTable& kinds, ObservedRun base, ObservedRun other,
             v1::Comparison& comparison) {
  const double longer =
      std::max(base.report.summary().duration(), other.report.summary().duration());
  *comparison.mutable_base() = std::move(base).Finish(longer);
  *comparison.mutable_other() = std::move(other).Finish(longer);
  comparison.set_headline(HeadlineOf(comparison));
  const auto levels = [](const std::string& path) -> std::vector<std::string> {
    return absl::StrSplit(absl::AsciiStrToLower(path), '.');
  };
  Pair(comparison.base().by_queue(), comparison.other().by_queue(), levels, kinds,
       *comparison.mutable_queues());
  Pair(
      comparison.base().by_user(), comparison.other().by_user(),
      [](const std::string& user) { return user; }, kinds, *comparison.mutable_users());
}

}  // namespace fairshare
