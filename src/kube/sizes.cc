#include "kube/sizes.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/string_view.h"

namespace fairshare::kube {

namespace {

// "100m", "1.5Gi" or "12e6". The API server has checked it.
double ParseQuantity(const std::string& text) {
  constexpr absl::string_view kPrefixes = "num kMGTPE";
  constexpr int kPlaceOfOne = 3;
  char* suffix = nullptr;
  const double number = std::strtod(text.c_str(), &suffix);
  const size_t place = kPrefixes.find(*suffix == 'K' ? 'k' : *suffix);
  if (place == absl::string_view::npos) return number;
  return number *
         std::pow(suffix[1] == 'i' ? 1024.0 : 1000.0, static_cast<int>(place) - kPlaceOfOne);
}

std::string KindFor(const std::string& resource) {
  if (resource == "nvidia.com/gpu") return "gpu";
  return resource == "ephemeral-storage" ? "disk" : resource;
}

void RaiseTo(Amounts& amounts, const Amounts& least) {
  for (const auto& [kind, amount] : least) amounts[kind] = std::max(amounts[kind], amount);
}

// While it is being resized it takes the larger of its old and new sizes.
Amounts SizeOfContainer(const Json& container, const Json& statuses) {
  Amounts size = AmountsOf(At(container, "resources", "requests"));
  for (const Json& status : statuses) {
    if (At(status, "name") != At(container, "name")) continue;
    RaiseTo(size, AmountsOf(At(status, "resources", "requests")));
    RaiseTo(size, AmountsOf(At(status, "allocatedResources")));
  }
  return size;
}

}  // namespace

Amounts AmountsOf(const Json& resources) {
  Amounts amounts;
  for (const auto& item : resources.items()) {
    const std::string& name = item.key();
    const double exact = ParseQuantity(TextAt(item.value())) * (name == "cpu" ? 1000 : 1);
    // It is rounded up, but 0.7 times 1,000 must not become 701.
    const auto amount =
        static_cast<int64_t>(std::ceil(std::clamp<double>(exact * (1 - 1e-15), 0, kMostOfAKind)));
    if (amount > 0) amounts[KindFor(name)] = amount;
  }
  return amounts;
}

Amounts SizeOfPod(const Json& pod) {
  const Json& spec = At(pod, "spec");
  Amounts size;
  Amounts at_start;
  // Sidecars run from their turn on, and other init containers one at a time beside them.
  for (const Json& container : At(spec, "initContainers")) {
    Amounts with_sidecars = SizeOfContainer(container, At(pod, "status", "initContainerStatuses"));
    AddTo(with_sidecars, size);
    RaiseTo(at_start, with_sidecars);
    if (TextAt(container, "restartPolicy") == "Always") size = with_sidecars;
  }
  for (const Json& container : At(spec, "containers"))
    AddTo(size, SizeOfContainer(container, At(pod, "status", "containerStatuses")));
  RaiseTo(size, at_start);
  for (const auto& [kind, amount] : AmountsOf(At(spec, "resources", "requests")))
    size[kind] = amount;
  AddTo(size, AmountsOf(At(spec, "overhead")));
  size["pods"] = 1;
  return size;
}

void AddTo(Amounts& sum, const Amounts& more, int64_t times) {
  for (const auto& [kind, amount] : more) sum[kind] += times * amount;
}

int64_t AmountIn(const Amounts& amounts, const std::string& kind) {
  const auto found = amounts.find(kind);
  return found == amounts.end() ? 0 : found->second;
}

}  // namespace fairshare::kube
