// Collects what an audit finds.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {

class Findings {
 public:
  explicit Findings(const KindTable& kinds) : kinds_(kinds) {}

  // What the next checks are about.
  void About(std::string subject) { subject_ = std::move(subject); }
  void Expect(bool holds, absl::string_view otherwise) {
    constexpr size_t kMostProblems = 100;
    if (!holds && problems_.size() < kMostProblems)
      problems_.push_back(absl::StrCat(subject_, ": ", otherwise));
  }
  void ExpectEqual(absl::string_view what, const Quantities& cached, const Quantities& actual) {
    if (cached == actual) return;
    Expect(false, absl::StrCat(what, " is cached as {", kinds_.Format(cached), "} but adds up to {",
                               kinds_.Format(actual), "}"));
  }
  std::vector<std::string> TakeProblems() { return std::move(problems_); }

 private:
  const KindTable& kinds_;
  std::string subject_;
  std::vector<std::string> problems_;
};

// The part of the audit that checks holds, notices and the nodes' heavy resources.
void AuditRoom(const CoreView& view, Findings& findings);

}  // namespace fairshare
