// Inputs that are a list of protobuf messages, one a line: a word, any numbers after slashes, and
// the message in text format. So seeds and failures can be read, and survive a change to the
// protos.
//
//   SubmitApp name: "job" requests { count: 2 }
//   Wait/30
#pragma once

#include <google/protobuf/message.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fairshare::fuzz {

struct Word {
  std::string name;
  const google::protobuf::Message* prototype = nullptr;  // Null if it takes no message.
  size_t numbers = 0;
};

template <typename Message>
Word WordFor(std::string name, size_t numbers = 0) {
  return {std::move(name), &Message::default_instance(), numbers};
}

struct Line {
  Line(const std::vector<Word>& words, size_t place);
  std::string Text() const;

  size_t place;  // In the list of words.
  const Word* word;
  std::array<uint64_t, 3> numbers{};
  std::unique_ptr<google::protobuf::Message> message;
};

// Refuses what gRPC or the journal would not have let through. Lines that start with # are skipped.
absl::StatusOr<std::vector<Line>> ParseLines(const std::vector<Word>& words,
                                             absl::string_view text);

}  // namespace fairshare::fuzz
