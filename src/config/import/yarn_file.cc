// Reads fair-scheduler.xml, and refuses what YARN would.
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/limits.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/yarn_placement.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

std::string WithoutUnicodeSpace(std::string name) {
  static const RE2 kEnds(R"(^[\pZ\s\x{1C}-\x{1F}\x{85}]+|[\pZ\s\x{1C}-\x{1F}\x{85}]+$)");
  RE2::GlobalReplace(&name, kEnds, "");
  return name;
}

// YARN tells queues apart by letter case, and takes any length and any character.
void GiveUsableNames(YarnQueue& parent) {
  std::set<std::string> taken;
  std::vector<YarnQueue*> renamed;
  for (YarnQueue& child : parent.children) {
    child.name = child.own_name;
    if (!CheckName("", child.name).ok() || !taken.insert(QueueKey(child.name)).second)
      renamed.push_back(&child);
    GiveUsableNames(child);
  }
  int copy = 1;
  for (YarnQueue* const child : renamed) {
    std::string stem = child->name;
    constexpr size_t kLongestStem = limits::kNameBytes - 10;
    if (!CheckName("", stem).ok() || stem.size() > kLongestStem) {
      stem = stem.substr(0, kLongestStem);
      std::ranges::replace_if(stem, std::not_fn(absl::ascii_isgraph), '_');
    }
    do {
      child->name = absl::StrCat(stem, "_", ++copy);
    } while (!taken.insert(QueueKey(child->name)).second);
    child->notes.Add(child->line, "renamed from ", Quoted(child->own_name),
                     ": names must be short and printable, and differ in more than letter case");
  }
}

class YarnReader {
 public:
  explicit YarnReader(XmlDocument& document) : document_(document) {}

  YarnFile Read() && {
    file_.root = {.name = "root", .line = document_.LineOf(document_.root()), .is_parent = true};
    std::vector<pugi::xml_node> queues;
    pugi::xml_node placement;
    for (const pugi::xml_node element : ChildElements(document_.root())) {
      const std::string tag = element.name();
      if (tag == "queue" || tag == "pool") {
        queues.push_back(element);
      } else if (tag == "queuePlacementPolicy") {
        if (!placement.empty()) NoteReplaced(document_.LineOf(placement), element, file_.defaults);
        placement = element;
      } else if (tag == "user") {
        ReadUser(element);
      } else if (!ReadDefault(element, tag)) {
        NoteUnused(element, file_.defaults);
      }
    }
    if (old_fair_timeout_ && file_.defaults.fair_timeout)
      file_.defaults.notes.Add(old_fair_timeout_->line,
                               "defaultFairSharePreemptionTimeout overrides this");
    if (!file_.defaults.fair_timeout) file_.defaults.fair_timeout = old_fair_timeout_;
    for (const pugi::xml_node element : queues) ReadTopQueue(element, queues.size() == 1);
    if (!placement.empty()) file_.rules = ReadYarnPlacement(document_, placement);
    GiveUsableNames(file_.root);
    return std::move(file_);
  }

 private:
  void NoteReplaced(int line, pugi::xml_node by, YarnQueue& owner) {
    owner.notes.Add(line, "<", by.name(), "> on line ", document_.LineOf(by), " replaces this one");
  }

  void NoteUnused(pugi::xml_node element, YarnQueue& owner) {
    const std::string tag = element.name();
    static const RE2 kBooking(
        "reservation(-(agent|policy|planner))?|acl(Submit|List|Administer)Reservations");
    owner.notes.Add(document_.LineOf(element), "<", Printable(tag.substr(0, limits::kNameBytes)),
                    "> is left out: ",
                    RE2::FullMatch(tag, kBooking) ? "there is no booking in advance"
                                                  : "YARN ignores it here too");
  }

  // Returns true, to say that the element is a known one.
  template <typename Value, typename Parser>
  bool Set(pugi::xml_node element, const Parser& parse, YarnSetting<Value>& setting,
           YarnQueue& owner) {
    const std::optional<std::string> text = document_.Text(element);
    if (!text) return true;
    absl::StatusOr<Value> value = parse(std::string(absl::StripAsciiWhitespace(*text)));
    if (!value.ok()) {
      document_.Report(element, value.status().message());
      return true;
    }
    const int line = document_.LineOf(element);
    if (setting) NoteReplaced(setting->line, element, owner);
    if constexpr (std::is_same_v<Value, YarnResources>) {
      for (const auto& [name, amount] : value->values) file_.resource_lines.emplace(name, line);
    }
    if constexpr (std::is_same_v<Value, double>) {
      if (std::isnan(*value)) {
        owner.notes.Add(line, "<", element.name(), "> is left out: it is not a number");
        return true;
      }
    }
    setting = {*std::move(value), line};
    return true;
  }

  bool SetAcl(pugi::xml_node element, YarnSetting<PeerAcl>& setting, YarnQueue& owner) {
    const std::optional<std::string> text = document_.Text(element);
    if (!text) return true;
    if (setting) NoteReplaced(setting->line, element, owner);
    setting = {ParseYarnAcl(*text), document_.LineOf(element)};
    static const RE2 kLooksLikeUsers(R"(^\s*\n\s* \S|^\S*, )");
    if (!setting->value.groups.empty() && RE2::PartialMatch(*text, kLooksLikeUsers))
      owner.notes.Add(setting->line, "YARN reads every name after the first space as a group");
    return true;
  }

  void ReadUser(pugi::xml_node user) {
    YarnSetting<int64_t> max_apps;
    const std::string name = user.attribute("name").value();
    if (file_.user_max_apps.contains(name)) max_apps = file_.user_max_apps[name];
    for (const pugi::xml_node element : ChildElements(user)) {
      if (absl::string_view(element.name()) == "maxRunningApps") {
        Set(element, ParseJavaInt, max_apps, file_.defaults);
      } else {
        NoteUnused(element, file_.defaults);
      }
    }
    if (max_apps) file_.user_max_apps[name] = *max_apps;
  }

  bool ReadDefault(pugi::xml_node element, const std::string& tag) {
    YarnQueue& all = file_.defaults;
    const auto set = [&](const char* name, const auto& parse, auto& setting) {
      return tag == name && Set(element, parse, setting, all);
    };
    const auto any_but_fifo = [](const std::string& text) -> absl::StatusOr<YarnPolicy> {
      if (absl::EqualsIgnoreCase(text, "fifo"))
        return Invalid("the default policy cannot be fifo; set it on each leaf");
      return ParseYarnPolicy(text);
    };
    return set("userMaxAppsDefault", ParseJavaInt, file_.default_user_max_apps) ||
           set("queueMaxAppsDefault", ParseJavaInt, all.max_apps) ||
           set("queueMaxResourcesDefault", ParseYarnResources, all.max) ||
           set("queueMaxAMShareDefault", ParseJavaFloat, all.max_am_share) ||
           set("defaultMinSharePreemptionTimeout", ParseYarnTimeout, all.min_timeout) ||
           set("defaultFairSharePreemptionTimeout", ParseYarnTimeout, all.fair_timeout) ||
           set("fairSharePreemptionTimeout", ParseYarnTimeout, old_fair_timeout_) ||
           set("defaultFairSharePreemptionThreshold", ParseJavaFloat, all.threshold) ||
           set("defaultQueueSchedulingPolicy", any_but_fifo, all.policy) ||
           set("defaultQueueSchedulingMode", any_but_fifo, all.policy);
  }

  bool ReadSetting(pugi::xml_node element, const std::string& tag, YarnQueue& queue) {
    const auto set = [&](const char* name, const auto& parse, auto& setting) {
      return tag == name && Set(element, parse, setting, queue);
    };
    // No later element undoes a false.
    const auto while_allowed = [&](const std::string& text) -> absl::StatusOr<bool> {
      return *ParseJavaBoolean(text) && (!queue.preemptible || queue.preemptible->value);
    };
    return set("weight", ParseJavaFloat, queue.weight) ||
           set("minResources", ParseYarnResources, queue.min) ||
           set("maxResources", ParseYarnResources, queue.max) ||
           set("maxChildResources", ParseYarnResources, queue.max_child) ||
           set("maxContainerAllocation", ParseYarnResources, queue.max_container) ||
           set("maxRunningApps", ParseJavaInt, queue.max_apps) ||
           set("maxAMShare", ParseJavaFloat, queue.max_am_share) ||
           set("schedulingPolicy", ParseYarnPolicy, queue.policy) ||
           set("schedulingMode", ParseYarnPolicy, queue.policy) ||
           set("minSharePreemptionTimeout", ParseYarnTimeout, queue.min_timeout) ||
           set("fairSharePreemptionTimeout", ParseYarnTimeout, queue.fair_timeout) ||
           set("fairSharePreemptionThreshold", ParseJavaFloat, queue.threshold) ||
           set("allowPreemptionFrom", while_allowed, queue.preemptible) ||
           (tag == "aclSubmitApps" && SetAcl(element, queue.submit, queue)) ||
           (tag == "aclAdministerApps" && SetAcl(element, queue.admin, queue));
  }

  void ReadTopQueue(pugi::xml_node element, bool is_alone) {
    const std::string name = element.attribute("name").value();
    if (!absl::EqualsIgnoreCase(name, "root")) {
      ReadChild(element, file_.root, 1);
      return;
    }
    if (!is_alone)
      document_.Report(element, "when root is given, all other queues must be inside it");
    file_.root.line = document_.LineOf(element);
    if (name != "root")
      file_.root.notes.Add(file_.root.line, Quoted(name),
                           " is read as root, though YARN applies none of its settings");
    ReadQueue(element, file_.root, 0);
  }

  void ReadChild(pugi::xml_node element, YarnQueue& parent, int depth) {
    const std::string name = WithoutUnicodeSpace(element.attribute("name").value());
    if (name.empty()) {
      document_.Report(element, "a queue needs a name");
    } else if (absl::StrContains(name, '.')) {
      document_.Report(element, "the name " + Quoted(name) + " has a dot; nest the queues instead");
    } else if (depth > limits::kTreeDepth) {
      document_.Report(element, absl::StrCat("the tree is deeper than the limit of ",
                                             limits::kTreeDepth, " levels below the root"));
    } else if (++queues_ == limits::kQueues + 1) {
      document_.Report(
          element, absl::StrCat("there are more than the limit of ", limits::kQueues, " queues"));
    } else if (queues_ <= limits::kQueues) {
      // Elements with one name add up to one queue.
      const auto [position, is_new] = parent.child_positions.emplace(name, parent.children.size());
      if (is_new) parent.children.push_back({.own_name = name, .line = document_.LineOf(element)});
      ReadQueue(element, parent.children[position->second], depth);
    }
  }

  void ReadQueue(pugi::xml_node source, YarnQueue& queue, int depth) {
    bool is_parent = absl::string_view(source.attribute("type").value()) == "parent";
    for (const pugi::xml_node element : ChildElements(source)) {
      const std::string tag = element.name();
      if (tag == "queue" || tag == "pool") {
        is_parent = true;
        ReadChild(element, queue, depth + 1);
      } else if (!ReadSetting(element, tag, queue)) {
        NoteUnused(element, queue);
      }
    }
    if (const pugi::xml_node booking = source.child("reservation"); !booking.empty() && is_parent)
      document_.Report(booking, "a queue with children or type=\"parent\" cannot have it");
    queue.is_parent |= is_parent;
  }

  XmlDocument& document_;
  YarnFile file_;
  YarnSetting<absl::Duration> old_fair_timeout_;
  size_t queues_ = 1;
};

}  // namespace

absl::StatusOr<YarnFile> ReadYarnFile(const SourceFile& source) {
  ASSIGN_OR_RETURN(const std::unique_ptr<XmlDocument> document, XmlDocument::Parse(source));
  const absl::string_view top = document->root().name();
  if (top != "allocations") {
    document->Report(
        document->root(),
        absl::StrCat("the top element of fair-scheduler.xml is <allocations>",
                     top == "configuration" ? "; yarn-site.xml goes after --yarn-site, and "
                                              "capacity-scheduler.xml cannot be imported"
                                            : ""));
    return document->status();
  }
  YarnFile file = YarnReader(*document).Read();
  RETURN_IF_ERROR(document->status());
  return file;
}

}  // namespace fairshare
