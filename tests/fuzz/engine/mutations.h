// Changes to an input that keep its form, so that most get past the reader's first checks.
#pragma once

#include <string>
#include <vector>

#include "fuzz/lines.h"
#include "support/dice.h"

namespace fairshare::fuzz {

// Adds, drops, moves or changes one line. A new field of a proto is reached with no change here.
std::string MutateLines(const std::vector<Word>& words, absl::string_view text, Dice& dice);

// Replaces a number by a telling one, or a word by another of the same text.
std::string MutateToken(std::string text, Dice& dice);

// Some lines of `donor`, put between two lines of `text`.
std::string SpliceLines(absl::string_view text, absl::string_view donor, Dice& dice);

}  // namespace fairshare::fuzz
