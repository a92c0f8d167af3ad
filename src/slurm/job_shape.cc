#include "slurm/job_shape.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/ranges.h"
#include "re2/re2.h"
#include "slurm/job_options.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

constexpr const char* kUnavailable = "Requested node configuration is not available";

// The nodes that are still in question, and a selector that says so.
struct Candidates {
  // `key_of` gives the label by which a node passes. With one label for all, nodes that join later
  // can pass too.
  void Keep(absl::FunctionRef<std::optional<std::string>(const v1::Node&)> key_of) {
    std::set<std::string> keys;
    std::erase_if(nodes, [&](const v1::Node* node) {
      const std::optional<std::string> key = key_of(*node);
      if (key) keys.insert(*key);
      return !key;
    });
    const std::string key = keys.size() == 1 ? *keys.begin() : "node";
    std::set<std::string> values;
    for (const v1::Node* const node : nodes)
      values.insert(key == "node" ? node->name() : node->labels().at(key));
    selector[key].assign(values.begin(), values.end());
  }

  void KeepByName(absl::FunctionRef<bool(const v1::Node&)> passes) {
    if (!std::ranges::all_of(nodes, [&](const v1::Node* node) { return passes(*node); }))
      Keep([&](const v1::Node& node) {
        return passes(node) ? std::optional<std::string>("node") : std::nullopt;
      });
  }

  NodeList nodes;
  Selector selector;
};

absl::Status KeepPartitions(const Words& partitions, const Cluster& cluster, Candidates& left) {
  const Words known = cluster.Partitions();
  for (const std::string& partition : partitions) {
    if (std::ranges::count(known, partition) > 0) continue;
    Remark("error: invalid partition specified: " + partition);
    return Invalid("Invalid partition name specified");
  }
  if (known == Words{kPlainPartition}) return absl::OkStatus();
  left.Keep([&](const v1::Node& node) -> std::optional<std::string> {
    const Words own = PartitionsOf(node);
    if (std::ranges::find_first_of(own, partitions) == own.end()) return std::nullopt;
    return node.labels().contains("partition") ? "partition" : "node";
  });
  return absl::OkStatus();
}

// "a&(b|c)"
absl::Status KeepFeatures(const std::string& constraint, const Cluster& cluster, Candidates& left) {
  static const RE2 kKnown(
      R"([^][()*&,]+|([^][()*&,|]+|\([^][()*&,]+\))([&,]([^][()*&,|]+|\([^][()*&,]+\)))*)");
  if (!RE2::FullMatch(constraint, kKnown))
    return Invalid("--constraint=", constraint,
                   " is not supported by fairshare, which takes the form a&(b|c)");
  for (const absl::string_view term : absl::StrSplit(constraint, absl::ByAnyChar("&,"))) {
    const Words features = absl::StrSplit(term, absl::ByAnyChar("(|)"), absl::SkipEmpty());
    const auto key_of = [&](const v1::Node& node) {
      std::optional<std::string> key;
      for (const std::string& feature : features) key = key ? key : LabelWithFeature(node, feature);
      return key;
    };
    if (std::ranges::none_of(cluster.nodes,
                             [&](const v1::Node& node) { return key_of(node).has_value(); }))
      return Invalid("Invalid feature specification");
    left.Keep(key_of);
  }
  return absl::OkStatus();
}

absl::StatusOr<Candidates> CandidatesFor(const Arguments& options, const std::string& partition,
                                         const Cluster& cluster) {
  Candidates left;
  for (const v1::Node& node : cluster.nodes) left.nodes.push_back(&node);
  RETURN_IF_ERROR(KeepPartitions(absl::StrSplit(partition, ','), cluster, left));
  if (!options.get("constraint").empty())
    RETURN_IF_ERROR(KeepFeatures(options.get("constraint"), cluster, left));
  for (const bool wanted : {true, false}) {
    const std::string listed = options.get(wanted ? "nodelist" : "exclude");
    if (listed.empty()) continue;
    ASSIGN_OR_RETURN(const Words names, ExpandNames(listed));
    if (!std::ranges::all_of(names, [&](const std::string& name) {
          return std::ranges::count(cluster.nodes, name, &v1::Node::name) > 0;
        }))
      return Invalid("Invalid node name specified");
    std::erase_if(left.nodes, [&](const v1::Node* node) {
      return (std::ranges::count(names, node->name()) > 0) != wanted;
    });
    if (!wanted) left.selector["node!"] = names;
    if (wanted) left.Keep([](const v1::Node& /*any*/) { return "node"; });
  }
  return left;
}

// What the options give in numbers.
struct Wish {
  std::optional<int> nodes, tasks, tasks_per_node, tasks_per_gpu, cpus_per_task, cpus_per_gpu,
      least_cpus;
  int most_nodes = 0;  // Of a range.
  std::optional<std::pair<std::string, int>> gpus, gpus_per_task;
  std::map<std::string, double> sizes;
  NamedAmounts gres;
  bool overcommits = false;
};

absl::StatusOr<Wish> WishOf(const Arguments& options) {
  Wish wish{.overcommits = options.has("overcommit")};
  for (const auto& [name, target] : {std::pair("nodes", &wish.nodes),
                                     {"ntasks", &wish.tasks},
                                     {"ntasks-per-node", &wish.tasks_per_node},
                                     {"ntasks-per-gpu", &wish.tasks_per_gpu},
                                     {"cpus-per-task", &wish.cpus_per_task},
                                     {"cpus-per-gpu", &wish.cpus_per_gpu},
                                     {"mincpus", &wish.least_cpus}}) {
    ASSIGN_OR_RETURN(*target, NumberOf(options, name));
  }
  for (const auto& [name, target] :
       {std::pair("gpus", &wish.gpus), {"gpus-per-task", &wish.gpus_per_task}}) {
    *target = ParseGpus(options.get(name));
    if (options.has(name) && !*target) return BadValue(name);
  }
  for (const char* const name : {"mem", "mem-per-cpu", "mem-per-gpu", "tmp"}) {
    const std::optional<double> size = ParseSize(options.get(name));
    if (options.has(name) && !size) return BadValue(name);
    if (size) wish.sizes[name] = *size;
  }
  ASSIGN_OR_RETURN(wish.gres, GresOf(options));
  if (options.has("nodes")) RE2::FullMatch(options.get("nodes"), R"(\d+-(\d+))", &wish.most_nodes);
  if (wish.tasks && wish.tasks_per_gpu && !wish.gpus && GpusIn(wish.gres) == 0)
    wish.gpus = {"gpu", RoundedUp(*wish.tasks, *wish.tasks_per_gpu)};
  if (!options.get("nodelist").empty()) {
    ASSIGN_OR_RETURN(const Words names, ExpandNames(options.get("nodelist")));
    if (wish.nodes > std::ssize(names))
      return Invalid("--nodelist with fewer nodes than --nodes is not supported by fairshare");
    wish.nodes = wish.nodes.value_or(static_cast<int>(names.size()));
  }
  if (wish.tasks && wish.tasks_per_node && !wish.nodes)
    wish.nodes = RoundedUp(*wish.tasks, *wish.tasks_per_node);
  if (wish.tasks && wish.nodes > wish.tasks) wish.nodes = wish.tasks;
  return wish;
}

JobShape OnNodes(const Wish& wish, int nodes) {
  JobShape shape{.resources = wish.gres};
  if (wish.gpus) shape.resources[wish.gpus->first] = RoundedUp(wish.gpus->second, nodes);
  int per_node = wish.tasks_per_gpu ? std::max(1, *wish.tasks_per_gpu * GpusIn(shape.resources))
                                    : wish.tasks_per_node.value_or(1);
  shape.tasks = wish.tasks ? Dealt(*wish.tasks, nodes) : std::vector<int>(nodes, per_node);
  per_node = shape.tasks[0];
  if (wish.gpus_per_task)
    shape.resources[wish.gpus_per_task->first] = 1.0 * wish.gpus_per_task->second * per_node;
  const double gpus = GpusIn(shape.resources);
  const double cpus =
      std::max({1.0 * (wish.overcommits ? 1 : per_node) * wish.cpus_per_task.value_or(1),
                gpus * wish.cpus_per_gpu.value_or(0), 1.0 * wish.least_cpus.value_or(0)});
  shape.resources["cpu"] = cpus;
  const std::map<std::string, double> times = {
      {"mem", 1}, {"tmp", 1}, {"mem-per-cpu", cpus}, {"mem-per-gpu", gpus}};
  for (const auto& [name, size] : wish.sizes)
    shape.resources[name == "tmp" ? "disk" : "memory"] = size * times.at(name);
  std::erase_if(shape.resources, [](const auto& amount) { return amount.second == 0; });
  return shape;
}

bool Holds(const v1::Node& node, const NamedAmounts& resources) {
  return std::ranges::all_of(resources, [&](const auto& amount) {
    return AmountOf(node.capacity(), amount.first) >= amount.second;
  });
}

// On the fewest nodes that can hold it.
absl::StatusOr<JobShape> Fitted(const Wish& wish, const NodeList& nodes) {
  const int useful = std::min(static_cast<int>(nodes.size()),
                              wish.tasks.value_or(wish.gpus ? wish.gpus->second : 1));
  const int most = wish.nodes ? std::max(*wish.nodes, std::min(wish.most_nodes, useful)) : useful;
  for (int count = wish.nodes.value_or(1); count <= most; ++count) {
    JobShape shape = OnNodes(wish, count);
    if (std::ranges::count_if(
            nodes, [&](const v1::Node* node) { return Holds(*node, shape.resources); }) >= count)
      return shape;
  }
  return Invalid(kUnavailable);
}

// Each allocation has one size, so it takes the smallest size of node of which there are enough.
absl::Status TakeWholeNodes(bool exclusive, bool all_memory, Candidates& left, JobShape& shape) {
  const auto whole = [&](const v1::Node& node) {
    NamedAmounts amounts;
    for (const auto& [kind, amount] : node.capacity()) {
      if (amount > 0 &&
          (kind == "memory" ? all_memory : exclusive && (kind == "cpu" || kind == "gpu")))
        amounts[kind] = amount;
    }
    return amounts;
  };
  std::map<NamedAmounts, int> sizes;
  for (const v1::Node* const node : left.nodes)
    sizes[whole(*node)] += Holds(*node, shape.resources) ? 1 : 0;
  const auto size =
      std::ranges::find_if(sizes, [&](const auto& each) { return each.second >= shape.nodes(); });
  if (size == sizes.end()) return Invalid(kUnavailable);
  left.KeepByName([&](const v1::Node& node) { return whole(node) == size->first; });
  for (const auto& [kind, amount] : size->first) {
    if (kind != "gpu" || GpusIn(shape.resources) == 0 || shape.resources.contains(kind))
      shape.resources[kind] = amount;
  }
  return absl::OkStatus();
}

// A model may be a kind of its own, or only a label.
absl::Status ResolveModels(const Cluster& cluster, Wish& wish, Candidates& left) {
  const auto resolve = [&](std::string& kind) {
    if (cluster.nodes.empty() ||
        std::ranges::any_of(
            cluster.nodes,
            [&](const v1::Node& node) { return AmountOf(node.capacity(), kind) > 0; }) ||
        kind == "gpu")
      return absl::OkStatus();
    const std::string model(absl::StripPrefix(kind, "gpu:"));
    left.Keep([&](const v1::Node& node) -> std::optional<std::string> {
      const auto label = node.labels().find("gpu_model");
      if (label == node.labels().end() ||
          !absl::StrContains(absl::AsciiStrToLower(label->second), absl::AsciiStrToLower(model)))
        return std::nullopt;
      return label->first;
    });
    return std::exchange(kind, "gpu") == model
               ? Invalid("Invalid generic resource (gres) specification")
               : absl::OkStatus();
  };
  for (const auto& [given, amount] : std::exchange(wish.gres, {})) {
    std::string kind = given;
    RETURN_IF_ERROR(resolve(kind));
    wish.gres[kind] = amount;
  }
  for (auto* const gpus : {&wish.gpus, &wish.gpus_per_task}) {
    if (*gpus) RETURN_IF_ERROR(resolve((*gpus)->first));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<int> Dealt(int tasks, int nodes) {
  std::vector<int> counts(nodes, tasks / nodes);
  std::fill_n(counts.begin(), tasks % nodes, tasks / nodes + 1);
  return counts;
}

std::optional<std::pair<std::string, int>> ParseGpus(const std::string& text) {
  if (text.empty()) return std::nullopt;
  static const RE2 kGpus(R"((?:([^:,]+):)?(\d{1,6}))");
  std::string model;
  int count = 0;
  if (!RE2::FullMatch(text, kGpus, &model, &count)) return std::nullopt;
  return std::pair(model.empty() ? "gpu" : "gpu:" + model, count);
}

absl::StatusOr<NamedAmounts> GresOf(const Arguments& options) {
  NamedAmounts amounts;
  for (const std::string& gres : options.list("gres")) {
    static const RE2 kGres(R"((?:gres[:/])?([^:]+(?::[^:]+)??)(?::(\d{1,9}))?)");
    std::string kind;
    std::string count;
    if (!RE2::FullMatch(gres, kGres, &kind, &count))
      return Invalid("Invalid generic resource (gres) specification");
    if (!absl::EqualsIgnoreCase(kind, "none") && count != "0")
      amounts[kind] = count.empty() ? 1 : std::stod(count);
  }
  for (const std::string& text : options.list("gpus-per-node")) {
    const auto gpus = ParseGpus(text);
    if (!gpus) return BadValue("gpus-per-node");
    if (gpus->first != "gpu") amounts.erase("gpu");
    if (gpus->first != "gpu" || GpusIn(amounts) < gpus->second) amounts[gpus->first] = gpus->second;
  }
  return amounts;
}

int GpusIn(const NamedAmounts& amounts) {
  double gpus = 0;
  for (const auto& [kind, amount] : amounts)
    gpus += kind == "gpu" || kind.starts_with("gpu:") ? amount : 0;
  return static_cast<int>(std::min<double>(gpus, limits::kDevices));
}

absl::Status BadValue(const std::string& option) {
  Remark("error: Invalid --" + option + " specification");
  return FailWith("", kBadOption);
}

absl::StatusOr<JobShape> ShapeOf(const Arguments& options, const Cluster& cluster) {
  ASSIGN_OR_RETURN(Wish wish, WishOf(options));
  const std::string partition =
      options.get("partition").empty() ? cluster.default_partition : options.get("partition");
  ASSIGN_OR_RETURN(Candidates left, CandidatesFor(options, partition, cluster));
  RETURN_IF_ERROR(ResolveModels(cluster, wish, left));
  // With no node at all, it waits for one.
  ASSIGN_OR_RETURN(JobShape shape, cluster.nodes.empty() ? OnNodes(wish, wish.nodes.value_or(1))
                                                         : Fitted(wish, left.nodes));
  const bool all_memory = wish.sizes.contains("mem") && wish.sizes.at("mem") == 0;
  if (options.has("exclusive") || all_memory)
    RETURN_IF_ERROR(TakeWholeNodes(options.has("exclusive"), all_memory, left, shape));
  shape.selector = std::move(left.selector);
  shape.partition = partition;
  return shape;
}

}  // namespace fairshare::slurm
