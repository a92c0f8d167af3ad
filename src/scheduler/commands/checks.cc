#include "scheduler/commands/checks.h"

#include <algorithm>

#include "base/limits.h"
#include "base/output_pattern.h"
#include "base/signals.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {
namespace {

absl::Status CheckRequeue(const RequestSpec& request) {
  if (request.requeue != Requeue::kIfStopped && request.command == nullptr)
    return Invalid("requeue is only for a command");
  if (request.requeue == Requeue::kNever &&
      (request.array.retries > 0 || request.mode == RequestMode::kKeep))
    return Invalid("it is never to run again, so it can have neither retries nor a keep");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAndSort(Selector& selector) {
  if (selector.size() > limits::kLabels)
    return Invalid("the selector has more than the limit of ", limits::kLabels, " keys");
  for (auto& [key, values] : selector) {
    RETURN_IF_ERROR(CheckName("a selector key", key));
    if (values.empty()) return Invalid("the selector gives no value for ", Quoted(key));
    if (values.size() > limits::kSelectorValues)
      return Invalid("the selector has more than the limit of ", limits::kSelectorValues,
                     " values for ", Quoted(key));
    for (const std::string& value : values)
      RETURN_IF_ERROR(CheckOptionalName("a selector value", value));
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  return absl::OkStatus();
}

namespace {

absl::Status CheckNumber(const RequestSpec& request) {
  const char* const field = request.mode == RequestMode::kKeep ? "keep" : "count";
  if (request.number < 0) return Invalid(field, " is negative: ", request.number);
  if (request.number > limits::kAllocationsPerRequest)
    return Invalid(field, " is ", request.number, ", above the limit of ",
                   limits::kAllocationsPerRequest, " allocations a request");
  return absl::OkStatus();
}

absl::Status CheckPreference(RequestSpec& request) {
  Placement& placement = request.placement;
  RETURN_IF_ERROR(Within("prefer", CheckAndSort(placement.prefer)));
  if (placement.prefer_for && placement.prefer.empty()) return Invalid("prefer_for needs prefer");
  if (placement.prefer.empty()) return absl::OkStatus();
  for (const auto& [key, values] : PreferredSelector(request)) {
    if (values.empty())
      return Invalid("it prefers no value for ", Quoted(key), " that its selector allows");
  }
  return absl::OkStatus();
}

absl::Status CheckPlacement(RequestSpec& request) {
  Placement& placement = request.placement;
  if (placement.gang && request.number > limits::kGangSize)
    return Invalid("the gang has ", request.number, " members, above the limit of ",
                   limits::kGangSize);
  RETURN_IF_ERROR(CheckOptionalName("same_label", placement.same_label));
  if (!placement.same_label.empty() && !placement.gang)
    return Invalid("same_label is only for a gang");
  if (placement.one_per_node && !placement.gang) return Invalid("one_per_node is only for a gang");
  if (request.command != nullptr && request.command->first_only && !placement.gang)
    return Invalid("first_only is only for a gang");
  if (placement.ports < 0 || placement.ports > limits::kPortsPerAllocation)
    return Invalid("it asks for ", placement.ports,
                   " ports, but that must be from 0 to the limit of ", limits::kPortsPerAllocation);
  if (placement.volumes.size() > limits::kVolumes)
    return Invalid("it asks for more than the limit of ", limits::kVolumes, " volumes");
  for (const std::string& volume : placement.volumes)
    RETURN_IF_ERROR(CheckName("a volume name", volume));
  std::ranges::sort(placement.volumes);
  placement.volumes.erase(std::ranges::unique(placement.volumes).begin(), placement.volumes.end());
  return CheckPreference(request);
}

absl::Status CheckArray(RequestSpec& request) {
  ArrayRules& array = request.array;
  if (array == ArrayRules()) return absl::OkStatus();
  if (request.mode == RequestMode::kKeep)
    return Invalid("max_parallel, retries and indexes need a count, not a keep");
  if (request.placement.gang && (array.max_parallel != 0 || !array.indexes.empty()))
    return Invalid("a gang starts all at once, so it takes neither max_parallel nor indexes");
  if (array.max_parallel < 0) return Invalid("max_parallel is negative: ", array.max_parallel);
  if (array.retries < 0 || array.retries > limits::kRetries)
    return Invalid("retries is ", array.retries, ", but must be from 0 to the limit of ",
                   limits::kRetries);
  if (array.indexes.empty()) return absl::OkStatus();
  if (array.indexes.size() > limits::kListedIndexes)
    return Invalid("it lists more than the limit of ", limits::kListedIndexes, " indexes");
  std::ranges::sort(array.indexes);
  if (array.indexes.front() < 0) return Invalid("an index is negative: ", array.indexes.front());
  if (const auto twice = std::ranges::adjacent_find(array.indexes); twice != array.indexes.end())
    return Invalid("index ", *twice, " is given twice");
  if (request.number != std::ssize(array.indexes))
    return Invalid("the count is ", request.number, ", but it lists ", array.indexes.size(),
                   " indexes");
  return absl::OkStatus();
}

absl::Status CheckCommand(const Command& command) {
  if (!command.external && (command.arguments.empty() || command.arguments.front().empty()))
    return Invalid("the command names no program");
  size_t bytes = command.script.size();
  bool has_nul = false;
  const auto take = [&](absl::string_view text) {
    bytes += text.size() + 1;
    has_nul |= text.find('\0') != std::string::npos;
  };
  take(command.directory);
  take(command.output);
  take(command.error);
  if (!command.stop_note.empty()) take(command.stop_note);
  RETURN_IF_ERROR(CheckVariablePattern(command.stop_note));
  take(command.image);
  for (const auto& [name, pattern] : command.environment_patterns) {
    if (name.empty() || name.find('=') != std::string::npos)
      return Invalid(Quoted(name), " cannot be the name of a variable");
    RETURN_IF_ERROR(CheckVariablePattern(pattern));
    take(name);
    take(pattern);
  }
  if (!command.error.empty() && command.output.empty())
    return Invalid("a file for standard error needs one for the output too");
  if (command.image.starts_with('-')) return Invalid(Quoted(command.image), " is not an image");
  if (command.warning.signal < 0 || command.warning.signal > kHighestSignal)
    return Invalid("there is no signal ", command.warning.signal);
  if (command.input == Input::kTerminal && !command.output.empty())
    return Invalid("a terminal has the output, so no file can");
  std::ranges::for_each(command.arguments, take);
  for (const auto& [name, value] : command.environment.variables()) {
    if (name.empty() || name.find('=') != std::string::npos)
      return Invalid("the command's environment has a name that is empty or contains \"=\"");
    take(name);
    take(value);
  }
  if (command.umask > 0777U) return Invalid("the command's umask is above 0777");
  if (has_nul) return Invalid("the command contains a NUL byte");
  if (bytes > limits::kCommandBytes)
    return Invalid("the command and its environment are above the limit of ", limits::kCommandBytes,
                   " bytes");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptionalName(absl::string_view what, absl::string_view name) {
  return name.empty() ? absl::OkStatus() : CheckName(what, name);
}

absl::Status CheckWeight(double weight) {
  if (weight == 0 || (weight >= limits::kLeastWeight && weight <= limits::kGreatestWeight))
    return absl::OkStatus();
  return Invalid("the weight is ", weight, ", but must be 0 or from ", limits::kLeastWeight, " to ",
                 static_cast<int64_t>(limits::kGreatestWeight));
}

absl::Status CheckLabels(const Labels& labels) {
  if (labels.size() > limits::kLabels)
    return Invalid("there are more than the limit of ", limits::kLabels, " labels");
  for (const auto& [key, value] : labels) {
    RETURN_IF_ERROR(CheckName("a label key", key));
    RETURN_IF_ERROR(CheckOptionalName("a label value", value));
  }
  return absl::OkStatus();
}

absl::Status CheckGroups(const std::vector<std::string>& groups) {
  if (groups.size() > limits::kGroups)
    return Invalid("there are more than the limit of ", limits::kGroups, " groups");
  for (const std::string& group : groups) RETURN_IF_ERROR(CheckName("a group name", group));
  return absl::OkStatus();
}

absl::Status CheckAppSettings(const AppSettings& settings) {
  RETURN_IF_ERROR(CheckName("the app name", settings.name));
  RETURN_IF_ERROR(CheckName("the user name", settings.user));
  RETURN_IF_ERROR(CheckGroups(settings.groups));
  RETURN_IF_ERROR(CheckOptionalName("the retry key", settings.retry_key));
  RETURN_IF_ERROR(CheckLabels(settings.labels));
  RETURN_IF_ERROR(CheckWeight(settings.weight));
  if (settings.priority < -limits::kPriority || settings.priority > limits::kPriority)
    return Invalid("the priority ", settings.priority, " is beyond the limit of ",
                   limits::kPriority, " either way");
  if (settings.lease && *settings.lease <= absl::ZeroDuration())
    return Invalid("the lease of an open app must be longer than 0");
  return absl::OkStatus();
}

absl::Status TooManyRequests() {
  return Invalid("the app would pass the limit of ", limits::kRequestsPerApp, " requests");
}

std::string DefaultRequestName(size_t position) { return absl::StrCat("r", position + 1); }

absl::StatusOr<RequestSpec> CheckedRequest(RequestSpec request, const KindTable& kinds) {
  RETURN_IF_ERROR(CheckName("the request name", request.name));
  RETURN_IF_ERROR(CheckNumber(request));
  ASSIGN_OR_RETURN(Quantities amounts, kinds.ToQuantities(request.resources));
  if (const KindSet models = amounts.Kinds() & kinds.models();
      !models.empty() && !models.From(*models + 1).empty())
    return Invalid("it names two models of GPU; for either of two, ask for gpu and use a selector");
  RETURN_IF_ERROR(kinds.CountModelsAsGpu(amounts));
  request.resources = kinds.ToNamed(amounts);
  if (request.resources.empty()) return Invalid("it asks for no resources; give, say, cpu 1");
  RETURN_IF_ERROR(CheckAndSort(request.selector));
  RETURN_IF_ERROR(CheckPlacement(request));
  RETURN_IF_ERROR(CheckArray(request));
  RETURN_IF_ERROR(CheckRequeue(request));
  if (request.time_limit && *request.time_limit <= absl::ZeroDuration())
    return Invalid("the time limit must be longer than 0");
  if (request.command != nullptr) RETURN_IF_ERROR(CheckCommand(*request.command));
  return request;
}

void WideTotal::Add(const Quantities& amounts, int64_t times) {
  for (const Kind kind : amounts.Kinds()) lanes_[kind] += __int128_t{amounts[kind]} * times;
}

absl::Status WideTotal::Check(absl::string_view what, const KindTable& kinds) const {
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    if (lanes_[kind] >= limits::kTotalUnits)
      return Invalid(what, " of ", kinds.name(kind), " would pass the limit of 2^62 ",
                     kinds.unit(kind) == Unit::kBytes ? "bytes" : "thousandths");
  }
  return absl::OkStatus();
}

}  // namespace fairshare
