#include "absl/strings/str_cat.h"
#include "config/review.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {
namespace {

class Warner {
 public:
  explicit Warner(const Config& config)
      : config_(config), kinds_(KindsOf(config)), tree_(config, kinds_) {}

  std::vector<std::string> Run() && {
    for (const auto& queue : tree_.queues()) CheckMins(*queue);
    CheckRouting();
    return std::move(warnings_);
  }

 private:
  void Warn(int line, absl::string_view text) {
    warnings_.push_back(absl::StrCat(tree_.Source(line), ": ", text));
  }

  void CheckMins(const Queue& parent) {
    Quantities promised;
    int line = 0;
    for (const Queue* const child : parent.children) {
      for (const Kind kind : child->min.Kinds())
        promised[kind] = std::min(limits::kTotalUnits - 1, promised[kind] + child->min[kind]);
      if (line == 0 && !child->settings.min.empty()) line = child->settings.min.line.number;
    }
    for (Kind kind = 0; kind < kinds_.size(); ++kind) {
      const std::string& name = kinds_.name(kind);
      double percent = 0;
      for (const Queue* const child : parent.children) {
        if (child->settings.min.percents.contains(name))
          percent += child->settings.min.percents.at(name);
      }
      const std::string mins = absl::StrCat("the mins of ", parent.path, "'s children add up to ");
      const std::string amount = absl::StrCat(kinds_.Text(kind, promised[kind]), " ", name);
      if (percent > 100) Warn(line, absl::StrCat(mins, percent, "% of the ", name));
      if (parent.settings.max.amounts.contains(name) && promised[kind] > parent.max[kind]) {
        Warn(line, absl::StrCat(mins, amount, ", above its max of ",
                                kinds_.Text(kind, parent.max[kind])));
      } else if (HasRivals(parent) && promised[kind] > parent.min[kind] &&
                 !parent.settings.min.percents.contains(name)) {
        Warn(line, absl::StrCat(mins, amount, ", above its own min of ",
                                kinds_.Text(kind, parent.min[kind]),
                                ", so they hold only within its share"));
      }
    }
  }

  static bool HasRivals(const Queue& queue) {
    return queue.parent != nullptr &&
           (queue.parent->children.size() > 1 || HasRivals(*queue.parent));
  }

  static bool IsOpenToAll(const Queue& queue) {
    if (queue.settings.submit) return queue.settings.submit->Has("", {});
    return queue.parent == nullptr || IsOpenToAll(*queue.parent);
  }

  // Returns whether the rule settles every app that comes to it.
  bool CheckTarget(const RoutingRule& rule) {
    if (rule.reject) return true;
    const size_t brace = rule.to.find('{');
    if (brace == 0) return false;
    const std::string fixed =
        brace == std::string::npos ? rule.to : rule.to.substr(0, rule.to.rfind('.', brace));
    const Queue* const queue = tree_.Find(fixed);
    if (queue == nullptr) {
      if (!rule.create)
        Warn(rule.line.number, absl::StrCat("this rule never applies: there is no queue ", fixed));
      return false;
    }
    if (brace == std::string::npos && !queue->is_leaf())
      Warn(rule.line.number,
           absl::StrCat("this rule never applies: ", queue->path, " is not a leaf"));
    if (brace != std::string::npos && queue->is_leaf()) {
      Warn(rule.line.number, absl::StrCat("this rule never applies: ", queue->path,
                                          " is a leaf; give it a child_template"));
    }
    const bool always_has_a_leaf =
        brace == std::string::npos
            ? queue->is_leaf()
            : !queue->is_leaf() && rule.create && rule.to.substr(brace) == "{user}";
    return always_has_a_leaf && IsOpenToAll(*queue);
  }

  void CheckRouting() {
    const RoutingRule* last_word = nullptr;
    for (const RoutingRule& rule : config_.routing) {
      if (last_word != nullptr) {
        Warn(rule.line.number, absl::StrCat("this rule is never reached: the one on line ",
                                            last_word->line.number, " settles every app"));
      } else if (CheckTarget(rule) && rule.conditions.empty()) {
        last_word = &rule;
      }
    }
  }

  const Config& config_;
  KindTable kinds_;
  QueueTree tree_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> Warnings(const Config& config) { return Warner(config).Run(); }

}  // namespace fairshare
