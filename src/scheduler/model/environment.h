// The variables of a command. Copies share them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/hash/hash.h"
#include "base/fingerprint.h"

namespace fairshare {

class Environment {
 public:
  using Variables = std::map<std::string, std::string>;

  Environment() = default;
  explicit Environment(Variables variables)
      : bytes_(BytesOf(variables)),
        variables_(variables.empty() ? nullptr
                                     : std::make_shared<const Variables>(std::move(variables))) {}
  Environment(std::initializer_list<Variables::value_type> variables)
      : Environment(Variables(variables)) {}

  bool empty() const { return variables_ == nullptr; }
  const Variables& variables() const {
    static const Variables kNone;
    return empty() ? kNone : *variables_;
  }

  // About what it takes in memory.
  size_t Bytes() const { return bytes_; }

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
    return variables_ == other.variables_ || variables() == other.variables();
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Environment& environment) {
    return Hash::combine(std::move(hash), environment.variables());
  }

 private:
  static size_t BytesOf(const Variables& variables) {
    constexpr size_t kBytesPerVariable = 96;
    size_t bytes = 0;
    for (const auto& [name, value] : variables)
      bytes += kBytesPerVariable + name.size() + value.size();
    return bytes;
  }

  size_t bytes_ = 0;
  std::shared_ptr<const Variables> variables_;
};

}  // namespace fairshare
