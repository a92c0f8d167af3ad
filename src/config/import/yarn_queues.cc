// YARN's queues as ours, with its defaults spelled out.
#include <limits>

#include "absl/strings/match.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/kind_map.h"
#include "config/import/yarn.h"

namespace fairshare {
namespace {

constexpr double kYarnAmShare = 0.5;
constexpr double kYarnThreshold = 0.5;
constexpr double kBytesPerYarnMb = 1 << 20;

// What comes down the tree in YARN and not here.
struct YarnAncestry {
  std::string path = "root";
  SubmitLists::Admitted submitters;
  NamedAmounts max_container;  // If no ancestor could take it as its own.
};

bool AnyInSubtree(const YarnQueue& queue, bool (*test)(const YarnQueue&)) {
  return test(queue) || std::ranges::any_of(queue.children, [&](const YarnQueue& child) {
           return AnyInSubtree(child, test);
         });
}

bool SetsContainerSize(const YarnQueue& queue) {
  return queue.max_container && !queue.max_container->value.in_percent;
}

class YarnConverter {
 public:
  YarnConverter(const YarnFile& file, const YarnSite& site) : file_(file), site_(site) {}

  absl::StatusOr<Draft> Convert() && {
    draft_.notes = file_.defaults.notes;
    draft_.notes.insert(draft_.notes.end(), site_.notes.begin(), site_.notes.end());
    draft_.routing = YarnRouting(file_, site_);
    for (const auto& [name, line] : file_.resource_lines) {
      if (kinds_.KindFor(name, line)) resource_names_.push_back(name);
    }
    QueueSettings top{.name = "root", .share_by = ShareBy::kApp};
    default_policy_ = PolicyOf(file_.defaults, Policy::kFair, draft_.notes);
    default_am_share_ = AmShareOf(file_.defaults, kYarnAmShare, draft_.notes);
    if (file_.defaults.max) default_max_ = ToBound(*file_.defaults.max);
    StartPreemption(top.contention);
    draft_.root = ConvertQueue(file_.root, top, {});
    draft_.root.settings.weight = 1;
    AddClusterLimits(draft_.root);
    RETURN_IF_ERROR(lists_.status());
    return std::move(draft_);
  }

 private:
  Bound ToBound(const Placed<YarnResources>& placed) {
    const auto& [resources, line] = placed;
    std::map<std::string, double> values = resources.values;
    if (resources.percent_of_others) {
      for (const std::string& name : resource_names_)
        values.emplace(name, *resources.percent_of_others);
    }
    Bound bound;
    for (const auto& [name, value] : values) {
      if (!resources.in_percent) {
        kinds_.Put(name, name == kYarnMemory ? value * kBytesPerYarnMb : value, line,
                   bound.amounts);
      } else if (const std::optional<std::string> kind = kinds_.KindFor(name, line)) {
        bound.percents[*kind] = std::min(value, 100.0);
      }
    }
    return bound;
  }

  NamedAmounts AmountsOf(const YarnSetting<YarnResources>& setting, ImportNotes& notes) {
    if (!setting) return {};
    if (!setting->value.in_percent) return ToBound(*setting).amounts;
    notes.Add(setting->line, "this percentage is left out: YARN ignores one here");
    return {};
  }

  static Policy PolicyOf(const YarnQueue& source, Policy otherwise, ImportNotes& notes) {
    if (!source.policy) return otherwise;
    const auto& [policy, line] = *source.policy;
    if (policy.custom_class.empty()) return policy.policy;
    notes.Add(line, "the policy ", Quoted(policy.custom_class), " has no equal; ",
              PolicyName(otherwise), " stands in");
    return otherwise;
  }

  // Nothing for no limit.
  static std::optional<double> AmShareOf(const YarnQueue& source, std::optional<double> otherwise,
                                         ImportNotes& notes) {
    if (!source.max_am_share) return otherwise;
    const auto [share, line] = *source.max_am_share;
    if (share == -1) return std::nullopt;
    if (share <= 0)
      notes.Add(line, "with this AM share YARN starts no app; here one driver may run");
    return std::clamp(share, 0.0, 1.0);
  }

  void StartPreemption(ContentionRules& rules) {
    const auto sets_timeout = [](const YarnQueue& queue) {
      return queue.min_timeout || queue.fair_timeout;
    };
    if (sets_timeout(file_.defaults) || AnyInSubtree(file_.root, sets_timeout)) {
      rules.threshold = kYarnThreshold;
      if (!site_.preemption.has_value()) {
        draft_.notes.Add(0,
                         "the file has timeouts, so yarn.scheduler.fair.preemption is assumed to "
                         "be true, though it is false by default; give --yarn-site to settle it");
      }
    }
    rules.grace = site_.wait_before_kill.value_or(rules.grace);
    SetPreemption(file_.defaults, rules, draft_.notes);
  }

  void SetPreemption(const YarnQueue& source, ContentionRules& rules, ImportNotes& notes) const {
    const auto set = [&](const YarnSetting<absl::Duration>& timeout, absl::Duration& delay) {
      if (timeout && site_.preemption.value_or(true)) {
        delay = timeout->value;
      } else if (timeout) {
        notes.Add(timeout->line,
                  "this timeout is left out: yarn.scheduler.fair.preemption is false");
      }
    };
    set(source.min_timeout, rules.min_after);
    set(source.fair_timeout, rules.share_after);
    if (source.threshold) {
      const auto [threshold, line] = *source.threshold;
      rules.threshold = std::clamp(threshold, 0.0, 1.0);
      if (rules.threshold != threshold)
        notes.Add(line, "a preemption threshold goes from 0 to 1, so YARN reads ", threshold,
                  " as ", rules.threshold);
    }
    if (!source.preemptible) return;
    if (source.preemptible->value && !rules.preemptible)
      notes.Add(source.preemptible->line,
                "allowPreemptionFrom cannot undo the false of a queue above");
    rules.preemptible &= source.preemptible->value;
  }

  void SetBounds(const YarnQueue& source, DraftQueue& queue) {
    QueueSettings& settings = queue.settings;
    settings.min.amounts = AmountsOf(source.min, queue.notes);
    std::erase_if(settings.min.amounts, [](const auto& entry) { return entry.second == 0; });
    settings.max = source.max ? ToBound(*source.max) : default_max_;
    const int line = source.max ? source.max->line : source.line;
    if (!settings.min.empty() && !settings.max.percents.empty())
      queue.notes.Add(line,
                      "on a cluster so small that this max is below the min, the max wins; in YARN "
                      "the min does");
    for (auto& [kind, most] : settings.max.amounts) {
      const auto least = settings.min.amounts.find(kind);
      if (least != settings.min.amounts.end() && least->second > most) {
        most = least->second;
        queue.notes.Add(line, "the max of ", kind, " is raised to the min, as YARN does");
      } else if (most == 0) {
        queue.notes.Add(line, "a max of 0 bars all work that needs ", kind, ", as it does in YARN");
      }
    }
  }

  void SetPolicy(const YarnQueue& source, bool is_root, DraftQueue& queue) const {
    const Policy above = queue.settings.policy;
    Policy& policy = queue.settings.policy = PolicyOf(source, default_policy_, queue.notes);
    const int line = source.policy ? source.policy->line : source.line;
    if (policy == Policy::kFifo && source.is_parent) {
      policy = Policy::kFair;
      queue.notes.Add(line, "fifo is only for leaves, in YARN too; fair stands in");
    } else if (!is_root && above == Policy::kFair && policy == Policy::kDrf) {
      queue.notes.Add(line,
                      "YARN allows no drf queue under a fair parent, and would not set this one "
                      "up; here it works");
    }
  }

  void AddAppLimits(const YarnQueue& source, QueueSettings& settings, ImportNotes& notes) const {
    if (const auto& max_apps = source.max_apps ? source.max_apps : file_.defaults.max_apps)
      settings.limits.push_back(
          {.holder = Holder::kEveryone, .max_apps = FitMaxApps(max_apps->value)});
    if (source.is_parent) {
      if (source.max_am_share)
        notes.Add(source.max_am_share->line,
                  "maxAMShare is left out: YARN applies it only to leaves");
    } else if (const std::optional<double> share = AmShareOf(source, default_am_share_, notes)) {
      settings.limits.push_back({.holder = Holder::kDrivers, .driver_share = *share});
    }
  }

  // In YARN the nearest setting holds, and here all on the path do. So it goes as far up as it can
  // without covering another.
  void SetContainerSize(const YarnQueue& source, YarnAncestry& ancestry, DraftQueue& queue) {
    const NamedAmounts own = AmountsOf(source.max_container, queue.notes);
    if (SetsContainerSize(source)) ancestry.max_container = own;
    if (ancestry.max_container.empty()) return;
    const bool covers_another = std::ranges::any_of(source.children, [](const YarnQueue& child) {
      return AnyInSubtree(child, SetsContainerSize);
    });
    if (!covers_another)
      queue.settings.max_allocation.amounts = std::exchange(ancestry.max_container, {});
  }

  void SetAccess(const YarnQueue& source, bool is_root, SubmitLists::Admitted& submitters,
                 DraftQueue& queue) {
    const auto list = [&](const YarnSetting<PeerAcl>& acl) {
      return acl ? ToAccessList(acl->value, acl->line, queue.notes) : AccessList();
    };
    queue.settings.admin = list(source.admin);
    if (is_root && !source.admin) {
      queue.notes.Add(source.line,
                      "with no aclAdministerApps on root, YARN lets everybody submit to every "
                      "queue and kill any app; only the first is kept");
    }
    if (!source.submit) return;
    const AccessList own = list(source.submit);
    const bool closes_root = is_root && source.admin && !source.admin->value.everybody;
    submitters = closes_root ? SubmitLists::SetRoot(own, queue)
                             : lists_.Add(submitters, own, source.submit->line, queue);
  }

  void AddTemplate(const YarnQueue& source, const YarnAncestry& ancestry, DraftQueue& queue) {
    if (!source.is_parent) {
      if (source.max_child)
        queue.notes.Add(source.max_child->line, "maxChildResources is left out: this is a leaf");
      return;
    }
    if (!source.children.empty() && !source.max_child &&
        !MayCreateUnder(draft_.routing, ancestry.path))
      return;
    QueueSettings& created = queue.child_template.emplace(queue.settings.ForChild(""));
    created.policy = default_policy_;
    created.max = source.max_child ? ToBound(*source.max_child) : default_max_;
    created.max_allocation.amounts = ancestry.max_container;
    AddAppLimits({}, created, queue.notes);
  }

  DraftQueue ConvertQueue(const YarnQueue& source, const QueueSettings& parent,
                          YarnAncestry ancestry) {
    const bool is_root = &source == &file_.root;
    DraftQueue queue{
        .settings = parent.ForChild(source.name), .line = source.line, .notes = source.notes};
    if (!is_root) absl::StrAppend(&ancestry.path, ".", source.name);
    if (source.weight) {
      const auto [weight, line] = *source.weight;
      // YARN keeps it as a float.
      queue.settings.weight = weight < std::numeric_limits<float>::denorm_min()
                                  ? 0
                                  : std::min<double>(weight, std::numeric_limits<float>::max());
      if (weight < 0)
        queue.notes.Add(line, "the negative weight becomes 0, which is how it acts in YARN");
      if (is_root && weight != 1)
        queue.notes.Add(line, "its weight is left out: it has no siblings");
    }
    SetPolicy(source, is_root, queue);
    SetBounds(source, queue);
    SetContainerSize(source, ancestry, queue);
    AddAppLimits(source, queue.settings, queue.notes);
    SetPreemption(source, queue.settings.contention, queue.notes);
    SetAccess(source, is_root, ancestry.submitters, queue);
    AddTemplate(source, ancestry, queue);
    for (const YarnQueue& child : source.children)
      queue.children.push_back(ConvertQueue(child, queue.settings, ancestry));
    FitWeights(queue);
    return queue;
  }

  void AddClusterLimits(DraftQueue& root) {
    std::vector<Limit>& all = root.settings.limits;
    for (const auto& [user, max_apps] : file_.user_max_apps) {
      if (IsListable(user)) {
        all.push_back({.name = user, .max_apps = FitMaxApps(max_apps.value)});
      } else {
        root.notes.Add(max_apps.line, "the limit of the user ", Quoted(user),
                       " is left out: no user has that name");
      }
    }
    if (file_.default_user_max_apps)
      all.push_back({.max_apps = FitMaxApps(file_.default_user_max_apps->value)});
    for (const auto& [kind, most] : ToBound({{.values = site_.max_allocation}}).amounts) {
      double& amount = root.settings.max_allocation.amounts.emplace(kind, most).first->second;
      amount = std::min(amount, most);
    }
  }

  const YarnFile& file_;
  const YarnSite& site_;
  Draft draft_;
  KindMap kinds_{draft_, {{kYarnMemory, "memory"}, {kYarnCores, "cpu"}, {"yarn.io/gpu", "gpu"}}};
  Policy default_policy_ = Policy::kFair;
  std::optional<double> default_am_share_;
  Bound default_max_;
  SubmitLists lists_;
  std::vector<std::string> resource_names_;
};

void AddDefaultQueue(YarnQueue& root) {
  if (std::ranges::any_of(root.children, [](const YarnQueue& child) {
        return absl::EqualsIgnoreCase(child.name, "default");
      }))
    return;
  root.child_positions["default"] = root.children.size();
  root.children.push_back({.name = "default", .is_declared = false});
  root.children.back().notes.Add(0,
                                 "YARN has this queue even if it is not declared; for Hadoop 3.4 "
                                 "or later, give --no-default-queue");
}

}  // namespace

absl::StatusOr<Draft> ImportYarn(const SourceFile& source, const ImportOptions& options) {
  ASSIGN_OR_RETURN(YarnFile file, ReadYarnFile(source));
  ASSIGN_OR_RETURN(const YarnSite site, ReadYarnSite(options.yarn_site));
  if (!options.no_default_queue) AddDefaultQueue(file.root);
  absl::StatusOr<Draft> draft = YarnConverter(file, site).Convert();
  RETURN_IF_ERROR(Within(Printable(source.name), draft.status()));
  return draft;
}

}  // namespace fairshare
