#include "fuzz/lines.h"

#include <google/protobuf/text_format.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare::fuzz {
namespace {

absl::StatusOr<Line> ParseLine(const std::vector<Word>& words, absl::string_view text) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits(' ', 1));
  const std::vector<std::string> head = absl::StrSplit(sides.first, '/');
  const auto word = std::ranges::find(words, head.front(), &Word::name);
  if (word == words.end() || head.size() != 1 + word->numbers)
    return Invalid("a line starts with ", Quoted(sides.first));
  Line line(words, word - words.begin());
  bool read = true;
  for (size_t i = 0; i < word->numbers; ++i)
    read &= absl::SimpleAtoi(head[i + 1], &line.numbers[i]);
  // The wire format refuses text that is not UTF-8.
  if (line.message != nullptr) {
    read &= google::protobuf::TextFormat::ParseFromString(sides.second, line.message.get()) &&
            line.message->ParseFromString(line.message->SerializeAsString());
  }
  if (!read) return Invalid("cannot read the line ", Quoted(text));
  return line;
}

}  // namespace

Line::Line(const std::vector<Word>& words, size_t place)
    : place(place),
      word(&words[place]),
      message(word->prototype == nullptr ? nullptr : word->prototype->New()) {}

std::string Line::Text() const {
  std::string text = word->name;
  for (size_t i = 0; i < word->numbers; ++i) absl::StrAppend(&text, "/", numbers[i]);
  if (message != nullptr) absl::StrAppend(&text, " ", message->ShortDebugString());
  return text;
}

absl::StatusOr<std::vector<Line>> ParseLines(const std::vector<Word>& words,
                                             absl::string_view text) {
  std::vector<Line> lines;
  for (const absl::string_view row : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (row.front() == '#') continue;
    ASSIGN_OR_RETURN(Line line, ParseLine(words, row));
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace fairshare::fuzz
