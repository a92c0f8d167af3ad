#include "sim/expectations.h"

#include <google/protobuf/reflection.h>

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/enum_names.h"
#include "base/duration.h"
#include "base/queue_path.h"

namespace fairshare {
namespace {

using Form = Expectation::Form;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr double kShareTolerance = 0.005;
constexpr double kRounding = 1e-9;

struct Outcome {
  bool met = false;
  std::string actual;
};

const FieldDescriptor* FieldOf(const Message& message, const Expectation& expectation) {
  return message.GetDescriptor()->FindFieldByName(expectation.field);
}

double AmountIn(const Message& message, const Expectation& expectation) {
  const FieldDescriptor* const field = FieldOf(message, expectation);
  for (const Message& entry :
       message.GetReflection()->GetRepeatedFieldRef<Message>(message, field)) {
    if (entry.GetReflection()->GetString(entry, field->message_type()->map_key()) ==
        expectation.kind) {
      return entry.GetReflection()->GetDouble(entry, field->message_type()->map_value());
    }
  }
  return 0;
}

bool IsWithin(double value, const Range<double>& range, double tolerance) {
  return value >= range.low * (1 - tolerance) && value <= range.high * (1 + tolerance);
}

// A state or a time must hold for each member.
Outcome CheckEach(const Expectation& expectation, const std::vector<const Message*>& members) {
  Outcome outcome{.met = true};
  for (const Message* const member : members) {
    const FieldDescriptor* const field = FieldOf(*member, expectation);
    const google::protobuf::Reflection& read = *member->GetReflection();
    if (expectation.form == Form::kState) {
      outcome.actual = ShortName(*field->enum_type(), read.GetEnumValue(*member, field));
      outcome.met = outcome.actual == expectation.text;
    } else if (read.HasField(*member, field)) {
      const double seconds = read.GetDouble(*member, field);
      outcome = {IsWithin(seconds, expectation.range, kRounding),
                 absl::FormatDuration(absl::Milliseconds(std::llround(seconds * 1000)))};
    } else {
      outcome = {false, "never"};
    }
    if (!outcome.met) break;
  }
  return outcome;
}

// Counts and amounts add up over the members.
Outcome CheckSum(const Expectation& expectation, const std::vector<const Message*>& members,
                 const KindTable& kinds) {
  const bool is_count = expectation.form == Form::kCount;
  double sum = 0;
  for (const Message* const member : members) {
    sum += is_count ? static_cast<double>(
                          member->GetReflection()->GetInt64(*member, FieldOf(*member, expectation)))
                    : AmountIn(*member, expectation);
  }
  const bool about =
      expectation.field.ends_with("_share") && expectation.range.low == expectation.range.high;
  const Unit unit = is_count ? Unit::kCount : kinds.unit(kinds.Require(expectation.kind).value());
  const double exact = is_count ? 0 : kRounding;
  return {IsWithin(sum, expectation.range, about ? kShareTolerance : exact),
          FormatAmount(sum, unit)};
}

class Subjects {
 public:
  explicit Subjects(const v1::Report& report) {
    for (const v1::Queue& queue : report.queues()) queues_[QueueKey(queue.path())] = &queue;
    for (const v1::App& app : report.apps()) apps_[app.name()] = &app;
    for (const v1::Node& node : report.nodes()) nodes_[node.name()] = &node;
  }

  const Message* Find(Expectation::Subject subject, const std::string& name) const {
    if (subject != Expectation::Subject::kQueue)
      return In(subject == Expectation::Subject::kApp ? apps_ : nodes_, name);
    const std::string path = QueueKey(name);
    return queues_.contains(path) ? In(queues_, path) : In(queues_, BelowRoot(path));
  }

 private:
  using ByName = absl::flat_hash_map<std::string, const Message*>;

  static const Message* In(const ByName& messages, const std::string& name) {
    const auto found = messages.find(name);
    return found == messages.end() ? nullptr : found->second;
  }

  ByName queues_;
  ByName apps_;
  ByName nodes_;
};

}  // namespace

void CheckExpectations(const Scenario& scenario, v1::Report& report) {
  if (scenario.expectations.empty()) return;
  constexpr std::array kNouns = {"queue", "app", "node"};
  const Subjects subjects(report);
  for (const Expectation& expectation : scenario.expectations) {
    const char* const noun = kNouns[static_cast<size_t>(expectation.subject)];
    std::vector<const Message*> members;
    for (int64_t copy = expectation.members.begin; copy < expectation.members.end; ++copy)
      members.push_back(subjects.Find(expectation.subject, expectation.copies.NameOf(copy)));
    Outcome outcome{.actual = expectation.subject == Expectation::Subject::kQueue
                                  ? "unknown (there is no such queue)"
                                  : "unknown (the run ended before it was due)"};
    if (std::ranges::count(members, nullptr) == 0) {
      const bool each = expectation.form == Form::kState || expectation.form == Form::kTime;
      outcome =
          each ? CheckEach(expectation, members) : CheckSum(expectation, members, scenario.kinds);
    }
    v1::ExpectationResult& result = *report.add_expectations();
    result.set_subject(absl::StrCat(noun, " ", expectation.name, ": ", expectation.field,
                                    expectation.kind.empty() ? "" : ".", expectation.kind));
    result.set_expected(expectation.text);
    result.set_actual(outcome.actual);
    result.set_met(outcome.met);
    result.set_line(expectation.line);
  }
}

}  // namespace fairshare
