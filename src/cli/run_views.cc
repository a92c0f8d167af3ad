#include "cli/run_views.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/views.h"

namespace fairshare {
namespace {

using enum Table::Column;

constexpr size_t kMostUsersShown = 20;
constexpr size_t kMostNamesInVerdict = 8;

// One row of figures for a queue or user. The cluster's busiest kinds make the last columns.
class Figures {
 public:
  Figures(const char* title, const v1::Report& report, const KindTable& kinds)
      : columns({{title, kTree},
                 {"APPS", kNumber},
                 {"NOT STARTED", kNumber},
                 {"FAILED", kNumber},
                 {"MEAN WAIT", kNumber},
                 {"LONGEST", kNumber},
                 {"PREEMPTED", kNumber}}),
        kinds_(kinds),
        shown_(AddKindColumns(report.by_queue(), &v1::Experience::usage, kinds, columns)) {
    columns.emplace_back("DELIVERED/DUE", kNumber);
  }

  Cells Of(const v1::Experience& one, bool with_share) const {
    Cells cells = {absl::StrCat(one.apps()),
                   absl::StrCat(one.not_started()),
                   absl::StrCat(one.failed()),
                   Seconds(std::round(one.mean_wait())),
                   Seconds(std::round(one.max_wait())),
                   absl::StrCat(one.preempted())};
    for (const Kind kind : shown_) {
      cells.push_back(with_share ? OutOf(one.usage(), one.fair_share(), kind, kinds_)
                                 : AmountCell(one.usage(), kind, kinds_));
    }
    cells.push_back(DeliveredCell(one.delivered_hours(), one.due_hours(), kinds_));
    return cells;
  }

  Cells Of(const v1::Contrast& contrast, bool with_share) const {
    Cells cells = Of(contrast.base(), with_share);
    const Cells others = Of(contrast.other(), with_share);
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = BeforeAndAfter(contrast.has_base() ? cells[i] : "-",
                                contrast.has_other() ? others[i] : "-");
    }
    const bool gains = contrast.verdict() == v1::VERDICT_GAINS;
    cells.push_back(contrast.because().empty()
                        ? ""
                        : absl::StrCat(gains ? "gains: " : "loses: ", contrast.because()));
    return cells;
  }

  Columns columns;

 private:
  const KindTable& kinds_;
  std::vector<Kind> shown_;
};

// The users with the highest `rank_of`.
template <typename Message, typename RankOf>
std::string UsersTable(const Messages<Message>& users, const Figures& figures, RankOf rank_of) {
  std::vector<const Message*> ranked(users.pointer_begin(), users.pointer_end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const Message* user) { return rank_of(*user); });
  Table table(figures.columns);
  for (const Message* const user : absl::MakeSpan(ranked).subspan(0, kMostUsersShown)) {
    Cells cells = figures.Of(*user, /*with_share=*/false);
    cells.insert(cells.begin(), user->name());
    table.Add(cells);
  }
  if (ranked.size() <= kMostUsersShown) return table.Render();
  return absl::StrCat(table.Render(), "and ", ranked.size() - kMostUsersShown,
                      " more; -o json lists them all\n");
}

template <typename Message>
std::string QueuesTable(const Messages<Message>& queues, const Figures& figures) {
  return TreeView(queues, &Message::name, figures.columns,
                  [&](const Message& queue) { return figures.Of(queue, /*with_share=*/true); });
}

// "3 queues (a, b, c)", or "" if there are none.
std::string NamesWith(v1::Verdict verdict, const Messages<v1::Contrast>& contrasts,
                      const char* noun) {
  std::vector<std::string> names;
  for (const v1::Contrast& contrast : contrasts) {
    if (contrast.verdict() == verdict) names.push_back(Printable(contrast.name()));
  }
  std::string count = Counted(std::ssize(names), noun);
  if (names.empty()) return count;
  if (names.size() > kMostNamesInVerdict) {
    names.resize(kMostNamesInVerdict);
    names.emplace_back("...");
  }
  return absl::StrCat(count, " (", absl::StrJoin(names, ", "), ")");
}

}  // namespace

std::string ExperienceView(const v1::Report& report, const KindTable& kinds) {
  return absl::StrCat(QueuesTable(report.by_queue(), Figures("QUEUE", report, kinds)), "\n",
                      UsersTable(report.by_user(), Figures("USER", report, kinds),
                                 [](const v1::Experience& user) {
                                   return user.mean_wait() * static_cast<double>(user.apps());
                                 }),
                      "\nAmounts are means over the run: usage, and for a queue /fair share.\n",
                      SummaryView(report.summary(), kinds));
}

std::string ComparisonView(const v1::Comparison& comparison, const KindTable& kinds) {
  const v1::Report& busier =
      comparison.base().summary().granted() > 0 ? comparison.base() : comparison.other();
  Figures queues("QUEUE", busier, kinds);
  Figures users("USER", busier, kinds);
  for (Figures* const figures : {&queues, &users}) figures->columns.emplace_back("VERDICT", kText);
  const auto change = [](const v1::Contrast& user) {
    return std::pair(!user.because().empty(),
                     std::abs(user.other().mean_wait() - user.base().mean_wait()) *
                         static_cast<double>(user.base().apps()));
  };
  const std::string base = Printable(comparison.base_file());
  const std::string other = Printable(comparison.other_file());
  std::string text = absl::StrCat(
      comparison.headline().empty() ? "" : Printable(comparison.headline()) + "\n\n",
      QueuesTable(comparison.queues(), queues), "\n", UsersTable(comparison.users(), users, change),
      "\nFigures read ", base, " -> ", other,
      ". Amounts are means over the longer run: usage, and for a queue /fair share.\n\n");
  absl::StrAppend(&text, base, ": ", SummaryView(comparison.base().summary(), kinds), other, ": ",
                  SummaryView(comparison.other().summary(), kinds), "\n");
  for (const auto& [verdict, word] :
       {std::pair(v1::VERDICT_GAINS, "Gains"), {v1::VERDICT_LOSES, "Loses"}}) {
    absl::StrAppend(&text, word, " under ", other, ": ",
                    NamesWith(verdict, comparison.queues(), "queue"), " and ",
                    NamesWith(verdict, comparison.users(), "user"), "\n");
  }
  return text;
}

}  // namespace fairshare
