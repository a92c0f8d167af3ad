#include "fuzz/engine/mutations.h"

#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"

namespace fairshare::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Small numbers name things that exist. The others lie at some edge.
int64_t SomeInteger(Dice& dice) {
  if (!dice.OneIn(8)) return dice.Between(0, dice.Pick({2, 4, 12}));
  const auto edge = dice.Pick<uint64_t>(
      {0, 100, 256, 1000, 65'535, limits::kPriority, limits::kAllocationsPerRequest, 1ULL << 31,
       1ULL << 32, limits::kReportedAllocationId, limits::kTotalUnits / 2, limits::kTotalUnits,
       1ULL << 63, 1'800'000'000'000'000'000});
  return static_cast<int64_t>(edge + dice.Between(-1, 1));
}

double SomeReal(Dice& dice) {
  if (!dice.OneIn(6)) return dice.Pick<double>({0, 0.5, 1, 1, 2, 2, 3, 4, 8, 30});
  return dice.Pick<double>({-1, -0.0, 1e-320, 1e-7, 0.001, 0.333, 1025, 1e6, 0x1p30, 3'153'600'000,
                            0x1p61 / 1000, 4.6e15, 0x1p61, 0x1p62 - 512, 1e300, std::nan(""),
                            std::numeric_limits<double>::infinity()});
}

std::string SomeText(const FieldDescriptor& field, Dice& dice) {
  if (dice.OneIn(16)) {
    return dice.Pick<std::string>({"", ".", "root.", "a..b", "*", "\x1b[2J", "é", "{user}", "1 ua",
                                   "(draining)", std::string(1, '\0'),
                                   std::string(limits::kNameBytes, 'x')});
  }
  const auto mentions = [&](const char* part) {
    return absl::StrContains(field.full_name(), part);
  };
  if (mentions("ResourcesEntry") || mentions("CapacityEntry") || mentions("InBytesEntry"))
    return dice.Pick({"cpu", "cpu", "memory", "gpu", "disk", "licence", "Licence", "scratch"});
  if (mentions(".queue") || mentions(".path")) {
    return dice.Pick({"a", "b", "default", "p", "p.x", "p.y", "a.x", "root", "root.a", "root.b",
                      "root.p.x", "root.p.ana", "new"});
  }
  if (mentions(".user") || mentions(".groups")) return dice.Pick({"ana", "ben", "lab"});
  if (mentions(".node") || mentions("Node")) return dice.Pick({"n1", "n2", "n3"});
  if (mentions("v1.Request.name") || mentions(".request")) return dice.Pick({"r1", "r2"});
  return dice.Pick({"0", "1", "2"});
}

void MutateMessage(Message& message, Dice& dice);

// Sets the field, or adds to it.
void Fill(Message& message, const FieldDescriptor* field, Dice& dice) {
  using Reflection = google::protobuf::Reflection;
  const Reflection& reflection = *message.GetReflection();
  const auto put = [&](auto add, auto set, auto value) {
    (reflection.*(field->is_repeated() ? add : set))(&message, field, std::move(value));
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      put(&Reflection::AddInt32, &Reflection::SetInt32, static_cast<int32_t>(SomeInteger(dice)));
      return;
    case FieldDescriptor::CPPTYPE_UINT32:
      put(&Reflection::AddUInt32, &Reflection::SetUInt32, static_cast<uint32_t>(SomeInteger(dice)));
      return;
    case FieldDescriptor::CPPTYPE_INT64:
      put(&Reflection::AddInt64, &Reflection::SetInt64, SomeInteger(dice));
      return;
    case FieldDescriptor::CPPTYPE_UINT64:
      put(&Reflection::AddUInt64, &Reflection::SetUInt64, static_cast<uint64_t>(SomeInteger(dice)));
      return;
    case FieldDescriptor::CPPTYPE_ENUM:
      put(&Reflection::AddEnumValue, &Reflection::SetEnumValue, dice.Between(0, 16));
      return;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      put(&Reflection::AddDouble, &Reflection::SetDouble, SomeReal(dice));
      return;
    case FieldDescriptor::CPPTYPE_BOOL:
      put(&Reflection::AddBool, &Reflection::SetBool, !dice.OneIn(4));
      return;
    case FieldDescriptor::CPPTYPE_STRING:
      put(&Reflection::AddString, &Reflection::SetString, SomeText(*field, dice));
      return;
    default:
      break;
  }
  Message& inner = field->is_repeated() ? *reflection.AddMessage(&message, field)
                                        : *reflection.MutableMessage(&message, field);
  // A message is seldom valid without its first fields.
  for (int i = 0; i < std::min(2, inner.GetDescriptor()->field_count()); ++i)
    Fill(inner, inner.GetDescriptor()->field(i), dice);
}

void MutateMessage(Message& message, Dice& dice) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> set;
  reflection.ListFields(message, &set);
  if (set.empty() || dice.OneIn(3)) {
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    Fill(message, type.field(dice.Between(0, type.field_count() - 1)), dice);
    return;
  }
  const FieldDescriptor* const field = dice.From(set);
  if (dice.OneIn(8)) {
    reflection.ClearField(&message, field);
  } else if (field->message_type() == nullptr || dice.OneIn(6)) {
    Fill(message, field, dice);
  } else if (field->is_repeated()) {
    const int item = dice.Between(0, reflection.FieldSize(message, field) - 1);
    MutateMessage(*reflection.MutableRepeatedMessage(&message, field, item), dice);
  } else {
    MutateMessage(*reflection.MutableMessage(&message, field), dice);
  }
}

void MutateLine(Line& line, Dice& dice) {
  if (line.word->numbers > 0 && (line.message == nullptr || dice.OneIn(6))) {
    line.numbers[dice.Below(line.word->numbers)] = SomeInteger(dice);
  } else if (line.message != nullptr) {
    MutateMessage(*line.message, dice);
  }
}

std::string NewLine(const std::vector<Word>& words, Dice& dice) {
  Line line(words, dice.Below(words.size()));
  if (line.message != nullptr) Fill(*line.message, line.message->GetDescriptor()->field(0), dice);
  for (int changes = dice.Between(0, 3); changes > 0; --changes) MutateLine(line, dice);
  return line.Text();
}

std::vector<std::string> RowsOf(absl::string_view text) { return absl::StrSplit(text, '\n'); }

auto Somewhere(std::vector<std::string>& rows, Dice& dice) {
  return rows.begin() + static_cast<ptrdiff_t>(dice.Below(rows.size() + 1));
}

}  // namespace

std::string MutateLines(const std::vector<Word>& words, absl::string_view text, Dice& dice) {
  std::vector<std::string> rows = RowsOf(text);
  std::string& row = dice.From(rows);
  absl::StatusOr<std::vector<Line>> parsed = ParseLines(words, row);
  const int roll = dice.Between(1, 10);
  if (!parsed.ok() || roll == 1) {
    row.clear();
  } else if (parsed->empty() || roll <= 3) {
    rows.insert(Somewhere(rows, dice), NewLine(words, dice));
  } else if (roll == 4) {
    std::swap(row, dice.From(rows));
  } else {
    MutateLine(parsed->front(), dice);
    (roll <= 6 ? *rows.emplace(Somewhere(rows, dice)) : row) = parsed->front().Text();
  }
  std::erase(rows, "");
  return absl::StrJoin(rows, "\n");
}

std::string MutateToken(std::string text, Dice& dice) {
  if (text.empty()) return text;
  const bool number = !dice.OneIn(3);
  const auto belongs = [&](char letter) {
    return number ? absl::ascii_isdigit(letter) : absl::ascii_isalpha(letter) || letter == '_';
  };
  const auto some_token = [&] {
    const auto from = text.begin() + static_cast<ptrdiff_t>(dice.Below(text.size()));
    auto begin = std::find_if(from, text.end(), belongs);
    while (begin != text.begin() && belongs(begin[-1])) --begin;
    return std::pair(begin, std::find_if_not(begin, text.end(), belongs));
  };
  const auto [begin, end] = some_token();
  const auto [other, other_end] = some_token();
  std::string replacement(other, other_end);
  if (number) {
    replacement = dice.OneIn(2) ? absl::StrCat(SomeInteger(dice))
                                : dice.Pick({"0.001", "0.5", "0.0000001", "1e9", "4e15", "1e308",
                                             "36500", "4611686018427387", "-0"});
  }
  return text.replace(begin, end, replacement);
}

std::string SpliceLines(absl::string_view text, absl::string_view donor, Dice& dice) {
  std::vector<std::string> rows = RowsOf(text);
  std::vector<std::string> given = RowsOf(donor);
  const auto first = Somewhere(given, dice);
  rows.insert(Somewhere(rows, dice), first,
              first + std::min<ptrdiff_t>(given.end() - first, dice.Between(1, 4)));
  return absl::StrJoin(rows, "\n");
}

}  // namespace fairshare::fuzz
