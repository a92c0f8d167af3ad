// The variables of a command. Copies share them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "base/fingerprint.h"

namespace fairshare {

class Environment {
 public:
  using Variables = std::map<std::string, std::string>;
  using Variable = std::pair<absl::string_view, absl::string_view>;

  Environment() = default;
  explicit Environment(const Variables& variables)
      : block_(variables.empty() ? nullptr : std::make_shared<const Block>(variables)) {}
  Environment(std::initializer_list<Variables::value_type> variables)
      : Environment(Variables(variables)) {}

  bool empty() const { return block_ == nullptr; }
  // By name.
  absl::Span<const Variable> variables() const {
    return empty() ? absl::Span<const Variable>() : block_->variables;
  }

  // What it counts as against the limits on memory.
  size_t Bytes() const {
    constexpr size_t kBytesPerVariable = 96;
    return empty() ? 0 : block_->text.size() + kBytesPerVariable * block_->variables.size();
  }

  // It is stored. It leaves out what a shell changes from one command to the next.
  uint64_t Digest() const {
    uint64_t digest = 0;
    for (const auto& [name, value] : variables()) {
      if (name != "_" && name != "OLDPWD" && name != "PWD" && name != "SHLVL")
        digest = digest * 31 + Fingerprint(name) * Fingerprint(value);
    }
    return digest;
  }

  bool operator==(const Environment& other) const {
    return block_ == other.block_ || variables() == other.variables();
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Environment& environment) {
    return Hash::combine(std::move(hash),
                         environment.empty() ? absl::string_view() : environment.block_->text);
  }

 private:
  // In one piece of memory, as every start order reads it all.
  struct Block {
    explicit Block(const Variables& given) {
      for (const auto& [name, value] : given) text.append(name).append(value);
      text.shrink_to_fit();
      absl::string_view rest = text;
      const auto take = [&](size_t size) {
        return std::exchange(rest, rest.substr(size)).substr(0, size);
      };
      variables.reserve(given.size());
      for (const auto& [name, value] : given) {
        const absl::string_view own_name = take(name.size());
        variables.emplace_back(own_name, take(value.size()));
      }
    }
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    std::string text;
    std::vector<Variable> variables;
  };

  std::shared_ptr<const Block> block_;
};

}  // namespace fairshare
