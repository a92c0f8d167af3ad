#include "sim/expectation_reader.h"

#include "absl/strings/match.h"
#include "base/duration.h"
#include "sim/ranges.h"

namespace fairshare {
namespace {

using Form = Expectation::Form;
using Subject = Expectation::Subject;

// The fields are those of the API's message for the subject.
struct Vocabulary {
  Subject subject;
  std::string key;
  std::vector<std::pair<std::string, Form>> fields;
  std::vector<std::string> states;
};

const std::vector<Vocabulary>& Vocabularies() {
  static const std::vector<Vocabulary> kAll = {
      {Subject::kApp,
       "app",
       {{"state", Form::kState},
        {"running", Form::kCount},
        {"pending", Form::kCount},
        {"finished", Form::kCount},
        {"failed", Form::kCount},
        {"preempted", Form::kCount},
        {"started", Form::kTime},
        {"ended", Form::kTime},
        {"usage", Form::kAmount}},
       {"pending", "running", "finished", "failed", "cancelled", "rejected"}},
      {Subject::kQueue,
       "queue",
       {{"running", Form::kCount},
        {"pending", Form::kCount},
        {"preempted", Form::kCount},
        {"usage", Form::kAmount},
        {"demand", Form::kAmount},
        {"fair_share", Form::kAmount},
        {"steady_share", Form::kAmount}}},
      {Subject::kNode,
       "node",
       {{"state", Form::kState}, {"running", Form::kCount}, {"usage", Form::kAmount}},
       {"ready", "unreachable", "lost"}}};
  return kAll;
}

absl::StatusOr<double> ParseSeconds(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration duration, ParseDuration(text));
  return absl::ToDoubleSeconds(duration);
}

class ExpectationReader {
 public:
  ExpectationReader(const KindTable& kinds, const NameIndex& apps, const NameIndex& nodes)
      : kinds_(kinds), apps_(apps), nodes_(nodes) {}

  std::vector<Expectation> Read(const YamlValue& list) && {
    for (const YamlValue& item : list.Items()) {
      const auto words = std::ranges::find_if(
          Vocabularies(), [&](const Vocabulary& of) { return item[of.key].present(); });
      if (words == Vocabularies().end()) {
        item.Report("say what this is about, with `queue`, `app` or `node`");
      } else {
        ReadItem(item, *words);
      }
    }
    return std::move(all_);
  }

 private:
  void ReadItem(const YamlValue& item, const Vocabulary& words) {
    YamlKeys keys{.known = {words.key}};
    for (const auto& [field, form] : words.fields) keys.known.push_back(field);
    item.CheckKeys(keys);
    if (item.Fields().size() == 1) item.Report("this checks nothing; add, say, `running: 4`");

    Expectation base{.subject = words.subject, .name = item[words.key].Text().value_or("")};
    base.copies = {base.name};
    if (words.subject != Subject::kQueue) {
      const NameIndex& names = words.subject == Subject::kApp ? apps_ : nodes_;
      const absl::StatusOr<CopyRange> found = names.Find(base.name);
      if (item[words.key].Check(found.status())) {
        base.copies = names.item(found->item);
        base.members = *found;
      }
    }
    for (const auto& [field, form] : words.fields) {
      base.field = field;
      base.form = form;
      if (item[field].present()) ReadField(item[field], base, words);
    }
  }

  void ReadField(const YamlValue& value, Expectation expectation, const Vocabulary& words) {
    switch (expectation.form) {
      case Form::kCount:
        AddRange(value, expectation, ParseNumber);
        return;
      case Form::kTime:
        AddRange(value, expectation, ParseSeconds);
        return;
      case Form::kState:
        expectation.line = value.line();
        expectation.text = words.states[value.Choice(words.states).value_or(0)];
        all_.push_back(std::move(expectation));
        return;
      case Form::kAmount:
        break;
    }
    if (value.Fields().empty()) value.Report("name a resource, as in {cpu: 0}");
    for (const auto& [kind, amount] : value.ByKind(kinds_)) {
      expectation.kind = kinds_.name(kind);
      AddRange(amount, expectation, [unit = kinds_.unit(kind)](const std::string& text) {
        // A share need not be a whole number of thousandths.
        const absl::StatusOr<double> plain = ParseNumber(text);
        return unit == Unit::kCount && plain.ok() ? plain : ParseAmount(text, unit);
      });
    }
  }

  template <typename Parser>
  void AddRange(const YamlValue& value, Expectation expectation, const Parser& parse) {
    expectation.line = value.line();
    expectation.text = value.Text().value_or("");
    expectation.range =
        value.Parsed([&](const std::string& text) { return ParseRange<double>(text, parse); })
            .value_or(Range<double>());
    all_.push_back(std::move(expectation));
  }

  const KindTable& kinds_;
  const NameIndex& apps_;
  const NameIndex& nodes_;
  std::vector<Expectation> all_;
};

}  // namespace

std::vector<Expectation> ReadExpectations(const YamlValue& list, const KindTable& kinds,
                                          const NameIndex& apps, const NameIndex& nodes) {
  return ExpectationReader(kinds, apps, nodes).Read(list);
}

}  // namespace fairshare
