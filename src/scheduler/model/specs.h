// What callers tell the core, as plain structs that name resource kinds.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "resources/amounts.h"
#include "resources/port_set.h"
#include "scheduler/model/config.h"
#include "scheduler/model/environment.h"

namespace fairshare {

// Ids count up from 1 and are never used twice.
enum class AppId : uint64_t {};
enum class AllocationId : uint64_t {};
enum class NodeId : uint64_t {};

template <typename Id>
constexpr uint64_t Number(Id id) {
  return static_cast<uint64_t>(id);
}

using Labels = std::map<std::string, std::string>;
// A node matches if, for every key, its label is one of the values; or none, if the key ends in
// "!".
using Selector = std::map<std::string, std::vector<std::string>>;

enum class Input : uint8_t { kNone, kPipe, kTerminal };

struct Warning {
  int32_t signal = 0;  // 0 for none.
  absl::Duration before;
  bool to_steps = false;

  bool operator==(const Warning&) const = default;
};

// The core hands it to the granted node. types.proto says what each field means.
struct Command {
  // Beside its arguments and environment.
  size_t OtherBytes() const {
    size_t bytes = directory.size() + output.size() + script.size() + image.size() + error.size() +
                   stop_note.size();
    for (const auto& [name, pattern] : environment_patterns)
      bytes += name.size() + pattern.size() + 2;
    return bytes;
  }

  std::vector<std::string> arguments;
  Environment environment;
  std::string directory;
  std::string output;
  std::optional<uint32_t> umask;
  bool output_is_default = false;
  bool merges_streams = false;
  uint64_t erased_digest = 0;  // Of the environment, once that has been erased.
  std::string script;
  std::string image;
  std::string error;
  std::map<std::string, std::string> environment_patterns;
  Warning warning;
  Input input = Input::kNone;
  bool truncates_output = false;
  bool first_only = false;
  bool no_mpi = false;
  bool external = false;
  std::string stop_note;

  bool operator==(const Command&) const = default;
};

enum class RequestMode : uint8_t {
  kCount,  // Run this many in all.
  kKeep,   // Hold this many at a time.
};

// Whether a command that was interrupted is run again.
enum class Requeue : uint8_t { kIfStopped, kAlways, kNever };

// What a request says of where it runs, beyond its selector.
struct Placement {
  bool gang = false;       // All its allocations start at once.
  std::string same_label;  // For a gang: a label under which all its nodes have one value.
  bool spread = false;
  Selector prefer;
  std::optional<absl::Duration> prefer_for;  // How long it waits for those nodes.
  int64_t ports = 0;
  std::vector<std::string> volumes;
  bool one_per_node = false;

  bool operator==(const Placement&) const = default;
};

inline constexpr absl::Duration kDefaultPreferFor = absl::Seconds(30);

// For a request with a count.
struct ArrayRules {
  int64_t max_parallel = 0;  // 0 for no limit.
  int32_t retries = 0;
  std::vector<int64_t> indexes;  // Ascending. Empty for 0, 1, 2 and so on.
  std::string continues;         // The request whose remaining indexes it took over.

  bool operator==(const ArrayRules&) const = default;
};

struct RequestSpec {
  std::string name;
  RequestMode mode = RequestMode::kCount;
  int64_t number = 1;
  NamedAmounts resources;
  Selector selector;
  std::shared_ptr<const Command> command;    // Null if the app uses the grants itself.
  std::optional<absl::Duration> time_limit;  // For each allocation.
  bool driver = false;                       // It only steers its app's other work.
  Placement placement;
  ArrayRules array;
  Requeue requeue = Requeue::kIfStopped;
  std::string running_on;  // A node on which it is to be granted at once. It is not kept.
};

enum class Condition : uint8_t { kSuccess, kAny, kFailure, kStart };

struct Dependency {
  AppId app{};
  Condition condition = Condition::kSuccess;
  std::optional<int64_t> index;
  bool by_index = false;
};

enum class HeldBy : uint8_t { kNobody, kUser, kAdmin };

// What must hold before any more of an app starts.
struct StartRules {
  std::vector<Dependency> after;
  std::optional<absl::Time> begin;
  HeldBy held = HeldBy::kNobody;
};

struct AppSettings {
  std::string name;
  std::string user;
  std::vector<std::string> groups;
  std::string retry_key;
  Labels labels;
  int32_t priority = 0;
  double weight = 1;
  std::optional<absl::Duration> lease;  // Makes the app open.
  bool from_admin = false;
  bool promoted = false;  // An admin raised its priority, so it goes before every user of its leaf.

  bool operator==(const AppSettings&) const = default;
};

struct AppSpec {
  AppSettings settings;
  std::string queue;  // Empty for the default.
  std::vector<RequestSpec> requests;
  bool ignores_access_lists = false;
  bool rationed = false;  // It must stay within one user's part of the limits.
  StartRules start;
  bool singleton = false;  // It also waits for the live apps of its user and name.
};

// Applied all at once, so that nothing is granted between a release and a lowered number.
struct AppUpdate {
  AppId app{};
  uint64_t epoch = 0;
  std::vector<RequestSpec> requests;  // For a known name only `mode` and `number` are needed.
  std::vector<AllocationId> releases;
  std::optional<int32_t> priority;
  std::optional<double> weight;
  bool ignores_access_lists = false;
  bool by_admin = false;  // Of the cluster, or of its queue.
  bool rationed = false;
  std::optional<bool> held;
  std::optional<absl::Time> begin;
  NamedAmounts resources;  // For what has not started.
};

// What a command has really used. What is not known is negative.
struct Use {
  double peak_memory = -1;
  double cpu_seconds = -1;
  double gpu_utilization = -1;
  double peak_gpu_memory = -1;

  bool operator==(const Use&) const = default;
};

// A node's word that an allocation is no longer running there.
struct Exit {
  AllocationId allocation{};
  int32_t code = 0;
  bool interrupted = false;  // By a warning or a shutdown.
  bool at_shutdown = false;  // Which of the two, if the node can tell.
  bool stopped = false;
  bool timed_out = false;
  bool never_started = false;
  // Only lengths of time, so that a node's wrong clock cannot matter.
  std::optional<absl::Duration> ran;
  std::optional<absl::Duration> ended_ago;
  std::string refusal;
  Use use;
  int32_t signal = 0;
  std::string complaint;
  std::string last_output;
};

struct ReportedAllocation {
  AllocationId id{};
  NamedAmounts resources;
  std::vector<std::string> devices;
  std::vector<int> ports;
};

struct VolumeSpec {
  std::string name;
  int64_t bytes = 0;
  bool shared = false;

  bool operator==(const VolumeSpec&) const = default;
};

struct NodeSpec {
  std::string name;
  std::string address;
  std::string boot_id;
  NamedAmounts capacity;
  Labels labels;
  std::vector<PortRange> ports;
  std::vector<std::string> devices;  // The ids of its GPUs. By default "0", "1" and so on.
  std::vector<VolumeSpec> volumes;
  std::map<std::string, NamedAmounts> reserved;  // By queue path.
  std::string remark;
  std::string fault;  // It drains while it has one.
  std::string machine_id;
  bool keeps_time = false;                 // It enforces the time limits of commands.
  std::vector<std::string> device_models;  // For each of `devices`, if they differ.

  bool operator==(const NodeSpec&) const = default;
};

// Joins a node, or brings the core and a known node back into agreement.
struct Registration {
  NodeSpec node;
  uint64_t sequence = 0;        // From the counter that numbers its heartbeats, or 0.
  AllocationId order_cursor{};  // The node has seen every start order up to this id.
  std::vector<ReportedAllocation> running;
  std::vector<Exit> exits;
};

// Takes a node out of use.
struct Drain {
  std::string reason;
  absl::Time deadline = absl::InfiniteFuture();  // What still runs then is stopped.

  bool operator==(const Drain&) const = default;
};

// Nodes that are kept for one queue, or for none, for a time.
struct Booking {
  std::string name;
  Selector selector;
  absl::Time from;
  absl::Time until;
  std::string queue;
  bool stops_running = false;
};

struct Timeouts {
  absl::Duration node_unreachable = absl::InfiniteDuration();
  absl::Duration node_lost = absl::InfiniteDuration();
};

}  // namespace fairshare
