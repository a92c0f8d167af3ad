// One YuniKorn partition as our queues, with its defaults spelled out.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/kind_map.h"
#include "config/import/yunikorn.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Less memory than this was surely meant in megabytes.
constexpr int64_t kLeastLikelyBytes = 16'000'000;

// What comes down the tree in YuniKorn and not here.
struct YunikornAncestry {
  std::string path = "root";
  SubmitLists::Admitted submitters;
  Policy leaf_policy = Policy::kFifo;
  std::optional<QueueSettings> child_template;
  NamedAmounts max;  // The nearest, or the cluster's capacity.
};

AccessList ReadYunikornAcl(const Placed<std::string>& acl, ImportNotes& notes) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(acl.value, ' ');
  if (absl::StripAsciiWhitespace(acl.value) == "*" || halves.first == "*" || halves.second == "*")
    return {.users = {"*"}};
  const auto names = [&](const std::string& half, const RE2& form) {
    std::vector<std::string> list = absl::StrSplit(half, ',', absl::SkipEmpty());
    std::erase_if(list, [&](const std::string& name) {
      if (RE2::FullMatch(name, form)) return false;
      notes.Add(acl.line, Quoted(name),
                " is left out of the list: YuniKorn ignores such a name there");
      return true;
    });
    return list;
  };
  static const RE2 kUser(R"([_a-zA-Z][\w.@-]*\$?)");
  static const RE2 kGroup(R"([_a-zA-Z][\w-]*)");
  return ToAccessList({.users = names(halves.first, kUser), .groups = names(halves.second, kGroup)},
                      acl.line, notes);
}

std::optional<int64_t> MaxAppsOrNone(uint64_t max_apps) {
  if (max_apps == 0) return std::nullopt;
  return static_cast<int64_t>(std::min<uint64_t>(max_apps, limits::kLiveApps));
}

class YunikornConverter {
 public:
  YunikornConverter(const YunikornPartition& partition, Draft& draft)
      : partition_(partition), draft_(draft) {}

  void Convert(const NamedAmounts& capacity) {
    NotePartitionSettings();
    draft_.routing = YunikornRouting(partition_);
    if (partition_.preemption) defaults_.contention.min_after = kYunikornDelay;
    draft_.root = ConvertQueue(partition_.root, defaults_, {.max = capacity});
    partition_.source.Check(lists_.status());
    if (!has_access_list_) {
      draft_.root.notes.Add(
          draft_.root.line,
          "no queue has a submitacl or adminacl, so nobody may submit, as in YuniKorn");
    }
  }

 private:
  void NotePartitionSettings() {
    const YamlValue& source = partition_.source;
    if (const YamlValue sorting = source["nodesortpolicy"]; !sorting.is_null())
      draft_.notes.Add(sorting.line(),
                       "nodesortpolicy is left out: work is packed onto nodes, unless its request "
                       "asks to be spread");
    if (const YamlValue quota = source["preemption"]["quotapreemptionenabled"]; !quota.is_null())
      draft_.notes.Add(quota.line(),
                       "quotapreemptionenabled is left out: lowering a max stops nothing");
    if (const YamlValue resolver = source["usergroupresolver"]; !resolver.is_null())
      draft_.notes.Add(resolver.line(),
                       "usergroupresolver is left out: a user's groups come from their token");
  }

  NamedAmounts ToAmounts(const YunikornAmounts& source, const YamlValue& where,
                         ImportNotes& notes) {
    NamedAmounts amounts;
    if (!HasPositive(source)) {
      if (!source.empty())
        notes.Add(where.line(), where.key(), " is left out: YuniKorn ignores one that is all 0");
      return amounts;
    }
    for (const auto& [name, units] : source) {
      const int line = where[name].line();
      const auto amount = static_cast<double>(units);
      if (name == "cpu") {
        const bool is_spare = source.contains("vcore");
        notes.Add(line, "to YuniKorn cpu is not vcore, and no pod asks for it; here it ",
                  is_spare ? "is left out" : "counts as cores");
        if (!is_spare) kinds_.Put("vcore", amount, line, amounts);
        continue;
      }
      if (name == "memory" && units > 0 && units < kLeastLikelyBytes)
        notes.Add(line, "this memory is ", units,
                  " bytes; before YuniKorn 1.0 a bare number was in MB, and vcore in thousandths");
      kinds_.Put(name, name == "vcore" ? amount / 1000 : amount, line, amounts);
    }
    return amounts;
  }

  void SetSettings(const YunikornSettings& source, QueueSettings& settings, Policy& leaf_policy,
                   ImportNotes& notes) {
    const YamlValue resources = source.source["resources"];
    settings.max.amounts = ToAmounts(source.max, resources["max"], notes);
    NamedAmounts& min = settings.min.amounts =
        ToAmounts(source.guaranteed, resources["guaranteed"], notes);
    for (const auto& [kind, most] : settings.max.amounts) {
      if (!min.contains(kind) || min[kind] <= most) continue;
      min[kind] = most;
      notes.Add(resources.line(), "the guarantee of ", kind, " is cut to the max");
    }
    std::erase_if(min, [](const auto& entry) { return entry.second == 0; });
    if (const std::optional<int64_t> max_apps = MaxAppsOrNone(source.max_apps))
      settings.limits.push_back({.holder = Holder::kEveryone, .max_apps = max_apps});
    ApplyYunikornProperties(source, partition_.preemption, settings, leaf_policy, notes);
  }

  void AddLimit(const YunikornLimit& source, DraftQueue& queue) {
    Limit limit{
        .max = {.amounts = ToAmounts(source.max, source.source["maxresources"], queue.notes)},
        .max_apps = MaxAppsOrNone(source.max_apps)};
    if (limit.max.empty() && !limit.max_apps) return;
    for (const Holder holder : {Holder::kUser, Holder::kGroup}) {
      for (const std::string& name : holder == Holder::kUser ? source.users : source.groups) {
        if (name != "*" && !IsListable(name)) {
          queue.notes.Add(source.source.line(), "the limit of ", Quoted(name),
                          " is left out: the name is too long");
          continue;
        }
        if (name == "*" && holder == Holder::kGroup) {
          queue.notes.Add(source.source.line(),
                          "in YuniKorn all other groups share the limit of the group \"*\"; here "
                          "each has one of that size");
        }
        limit.holder = holder;
        limit.name = name;
        queue.settings.limits.push_back(limit);
      }
    }
  }

  // A created queue takes no property from its parent.
  void SetTemplate(const YunikornQueue& source, YunikornAncestry& ancestry, DraftQueue& queue) {
    if (!source.is_parent()) {
      if (source.child_template)
        queue.notes.Add(source.child_template->source.line(),
                        "childtemplate is left out: this is a leaf");
      return;
    }
    if (source.child_template || !ancestry.child_template) {
      QueueSettings& created = ancestry.child_template.emplace(defaults_);
      created.policy = Policy::kFifo;
      if (source.child_template)
        SetSettings(*source.child_template, created, created.policy, queue.notes);
    }
    if (source.child_template || source.children.empty() ||
        MayCreateUnder(draft_.routing, ancestry.path))
      queue.child_template = ancestry.child_template;
  }

  DraftQueue ConvertQueue(const YunikornQueue& source, const QueueSettings& parent,
                          YunikornAncestry ancestry) {
    const bool is_root = &source == &partition_.root;
    DraftQueue queue{.settings = parent.ForChild(absl::AsciiStrToLower(source.name)),
                     .line = source.settings.source.line()};
    QueueSettings& settings = queue.settings;
    if (!is_root) absl::StrAppend(&ancestry.path, ".", settings.name);
    SetSettings(source.settings, settings, ancestry.leaf_policy, queue.notes);
    if (!source.is_parent()) settings.policy = ancestry.leaf_policy;
    for (const YunikornLimit& limit : source.limits) AddLimit(limit, queue);
    settings.admin = ReadYunikornAcl(source.admin, queue.notes);
    const AccessList own = ReadYunikornAcl(source.submit, queue.notes);
    ancestry.submitters = is_root ? SubmitLists::SetRoot(own, queue)
                                  : lists_.Add(ancestry.submitters, own, source.submit.line, queue);
    has_access_list_ |= own != AccessList() || settings.admin != AccessList();
    SetTemplate(source, ancestry, queue);
    for (const auto& [kind, most] : settings.max.amounts) ancestry.max[kind] = most;
    for (const YunikornQueue& child : source.children)
      queue.children.push_back(ConvertQueue(child, settings, ancestry));
    WeighByGuarantees(queue, ancestry.max);
    return queue;
  }

  const YunikornPartition& partition_;
  Draft& draft_;
  KindMap kinds_{draft_, {{"vcore", "cpu"}, {"memory", "memory"}, {"nvidia.com/gpu", "gpu"}}};
  QueueSettings defaults_{.share_by = ShareBy::kApp};
  SubmitLists lists_;
  bool has_access_list_ = false;
};

absl::StatusOr<const YunikornPartition*> ChoosePartition(
    const std::vector<YunikornPartition>& partitions, const std::string& wanted,
    ImportNotes& notes) {
  auto chosen =
      std::ranges::find(partitions, wanted.empty() ? "default" : absl::AsciiStrToLower(wanted),
                        &YunikornPartition::name);
  if (chosen == partitions.end() && wanted.empty()) chosen = partitions.begin();
  std::vector<std::string> others;
  for (const YunikornPartition& partition : partitions) {
    if (&partition == std::to_address(chosen)) continue;
    notes.Add(partition.source.line(), "the partition ",
              others.emplace_back(Quoted(partition.name)),
              " is left out: a daemon has one tree, so import it by itself, with --partition");
  }
  if (chosen != partitions.end()) return &*chosen;
  return Invalid("it has no partition ", Quoted(wanted), ", only ", absl::StrJoin(others, ", "));
}

}  // namespace

absl::StatusOr<Draft> ImportYunikorn(const SourceFile& source, const ImportOptions& options) {
  Draft draft;
  ASSIGN_OR_RETURN(const std::unique_ptr<YamlDocument> document,
                   FindYunikornConfig(source, draft.notes));
  std::vector<YamlValue> tops = YamlValue(*document).Items();
  std::erase_if(tops, [](const YamlValue& top) { return top.is_null(); });
  for (size_t i = 1; i < tops.size(); ++i)
    draft.notes.Add(tops[i].line(), "this document is left out: YuniKorn reads only the first");
  if (!tops.front()["partitions"].present()) {
    tops.front().Report(
        "this is neither YARN's fair-scheduler.xml nor YuniKorn's queues.yaml, which has "
        "`partitions` at the top");
    return document->status();
  }
  std::vector<YunikornPartition> partitions = ReadYunikornPartitions(tops.front());
  RETURN_IF_ERROR(document->status());
  for (const YunikornPartition& partition : partitions) CheckYunikornPartition(partition);
  RETURN_IF_ERROR(document->status());
  if (partitions.empty()) {
    const YamlValue none = tops.front()["partitions"];
    partitions.push_back(
        {.source = none,
         .name = "default",
         .root = {.name = "root", .marked_parent = true, .settings = {.source = none}}});
  }
  const auto chosen = ChoosePartition(partitions, options.partition, draft.notes);
  RETURN_IF_ERROR(
      Within(absl::StrCat(document->name(), ":", tops.front().line()), chosen.status()));
  YunikornConverter(**chosen, draft).Convert(options.capacity);
  RETURN_IF_ERROR(document->status());
  return draft;
}

}  // namespace fairshare
