#include "limits/trial.h"
#include "support/core_test.h"

namespace fairshare::trials {
namespace {

absl::Status RegisterWith(Scheduler& core, std::vector<Registration> nodes) {
  return AtOnce([&] { return core.Register(std::move(nodes)); });
}

Registration Plain(const std::string& name) {
  return {.node = {.name = name, .capacity = {{"cpu", 100}}}};
}

auto WithReport(const std::function<void(Registration&, int64_t)>& fill) {
  return [=](int64_t size) {
    Scheduler core(DefaultConfig());
    Registration report = Plain("n");
    fill(report, size);
    return RegisterWith(core, {report});
  };
}

auto ForEachName(const std::function<void(NodeSpec&, const std::string&)>& add) {
  return WithReport([=](Registration& report, int64_t count) {
    for (const std::string& name : Names(count)) add(report.node, name);
  });
}

// A double cannot hold such a number, so it comes in two parts.
absl::Status OfferBytes(int64_t bytes) {
  Scheduler core(DefaultConfig());
  constexpr int64_t kLast = 4096;
  for (const int64_t part : {limits::kTotalUnits - kLast, bytes - limits::kTotalUnits + kLast}) {
    RETURN_IF_ERROR(RegisterWith(
        core, {{.node = {.name = absl::StrCat(part), .capacity = {{"memory", part}}}}}));
  }
  return absl::OkStatus();
}

absl::Status JoinMany(int64_t nodes) {
  Scheduler core(DefaultConfig());
  for (const std::string& name : Names(nodes)) RETURN_IF_ERROR(RegisterWith(core, {Plain(name)}));
  return absl::OkStatus();
}

std::vector<Bound> NodeBounds() {
  return {
      {"Kinds", 16, "limit of 16 resource kinds", WithReport([](auto& report, int64_t n) {
         for (const std::string& kind : Names(n - KindTable().size()))
           report.node.capacity[kind] = 1;
       })},
      {"Labels", 64, "limit of 64 labels",
       ForEachName([](auto& node, const auto& name) { node.labels[name] = "a"; })},
      {"PortRanges", 1024, "limit of 1024 port ranges", WithReport([](auto& report, int n) {
         for (int i = 1; i <= n; ++i) report.node.ports.push_back({2 * i, 2 * i});
       })},
      {"HighestPort", 65'535, "within 1-65535",
       WithReport([](auto& report, int n) { report.node.ports = {{1, n}}; })},
      {"Devices", 1024, "limit of 1024 devices", ForEachName([](auto& node, const auto& name) {
         node.devices.push_back(name);
         ++node.capacity["gpu"];
       })},
      {"Volumes", 64, "limit of 64 volumes",
       ForEachName([](auto& node, const auto& name) { node.volumes.push_back({name, 1}); })},
      {"Reservations", 64, "limit of 64 reservations",
       ForEachName([](auto& node, const auto& name) { node.reserved[name]["cpu"] = 1; })},
      {"ReportedPorts", 256, "limit of 256 ports", WithReport([](auto& report, int64_t n) {
         report.running = {{.id = AllocationId{1}, .ports = std::vector<int>(n, 80)}};
       })},
      {"ReportedId", int64_t{1} << 52, "limit of 2^52",
       WithReport([](auto& report, uint64_t n) { report.running = {{.id = AllocationId{n}}}; })},
      {"CapacityBytes", (int64_t{1} << 62) - 1, "limit of 2^62 bytes", OfferBytes},
      {"InTheCluster", 500'000, "limit of 500000 nodes", JoinMany, kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Nodes, Limit, testing::ValuesIn(Chosen(NodeBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
