// The `properties` of a YuniKorn queue. A bad value there means the default, not an error.
#include "absl/strings/ascii.h"
#include "base/duration.h"
#include "base/text.h"
#include "config/import/yunikorn.h"

namespace fairshare {
namespace {

std::optional<absl::Duration> ParseGoDelay(const std::string& text) {
  absl::Duration delay;
  if (!absl::ParseDuration(text, &delay) || delay <= absl::ZeroDuration() ||
      delay == absl::InfiniteDuration())
    return std::nullopt;
  return DurationFromSeconds(absl::ToDoubleSeconds(delay)).value_or(absl::InfiniteDuration());
}

// Each of these returns why the value does not carry over, or nothing if it does.
const char* SetSortPolicy(const std::string& value, Policy& policy) {
  policy = value == "fair" ? Policy::kDrf : Policy::kFifo;
  const bool known = value == "fair" || value == "fifo" || value == "stateaware" || value.empty();
  return known ? nullptr : "YuniKorn does not know the value, and uses fifo";
}

const char* SetPreemptionPolicy(const std::string& lower, ContentionRules& rules) {
  rules.preemptible = lower != "disabled";
  if (lower == "fence")
    return "there are no fences, so work here may also preempt outside this queue";
  return lower == "default" || lower == "disabled" ? nullptr : "YuniKorn does not know the value";
}

const char* SetPreemptionDelay(const std::string& value, bool preemption, ContentionRules& rules) {
  if (!preemption) return "the partition's preemption is off";
  const std::optional<absl::Duration> delay = ParseGoDelay(value);
  rules.min_after = delay.value_or(kYunikornDelay);
  return delay ? nullptr : "YuniKorn does not take the value, and waits 30s";
}

const char* WhyNoEqual(const std::string& key, const std::string& lower) {
  if (key == "application.sort.priority")
    return lower == "enabled" ? nullptr : "in a leaf, priority always comes first";
  if (key == "priority.offset")
    return lower == "0" ? nullptr : "queues have no priority; use weight or min";
  if (key == "priority.policy")
    return lower == "default" ? nullptr : "a priority never counts outside its own leaf";
  if (key == "quota.preemption.delay") return "lowering a max stops nothing";
  if (key.starts_with("application.unschedasks.backoff"))
    return "work that cannot be placed is never paused";
  return "YuniKorn ignores it too";
}

}  // namespace

void ApplyYunikornProperties(const YunikornSettings& source, bool preemption,
                             QueueSettings& settings, Policy& leaf_policy, ImportNotes& notes) {
  for (const auto& [key, property] : source.properties) {
    const std::string lower = absl::AsciiStrToLower(property.value);
    const char* reason = nullptr;
    if (key == "application.sort.policy") {
      reason = SetSortPolicy(property.value, leaf_policy);
    } else if (key == "preemption.policy") {
      reason = SetPreemptionPolicy(lower, settings.contention);
    } else if (key == "preemption.delay") {
      reason = SetPreemptionDelay(property.value, preemption, settings.contention);
    } else {
      reason = WhyNoEqual(key, lower);
    }
    if (reason != nullptr)
      notes.Add(property.line, "the property ", Quoted(key), ": ", Quoted(property.value),
                " is left out: ", reason);
  }
}

}  // namespace fairshare
