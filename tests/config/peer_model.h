// Naive models of where YARN and YuniKorn put an app, each with a random file that says the same.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "scheduler/model/specs.h"
#include "support/dice.h"

namespace fairshare {

// Users, groups, labels and queues draw on the same few names, so that they meet.
std::string AnyModelName(Dice& dice);

class PeerModel {
 public:
  // The app's queue, which is created if need be, or "" if the app is refused.
  std::string Submit(const AppSpec& app);
  const std::string& file() const { return file_; }

  static PeerModel Yarn(Dice& dice);
  static PeerModel Yunikorn(Dice& dice);

 private:
  struct ModelQueue {
    bool is_parent = false;
    bool declared = false;
    std::set<std::string> users;  // Of both lists. "*" is everybody.
    std::set<std::string> groups;
  };
  struct ModelRule {
    std::string name;
    bool create = false;
    std::string value;
    std::vector<ModelRule> parent;
    std::string filter;  // "", "allow" or "deny".
    std::string user;    // In the filter, as a name or as the start of one.
    std::string group;
  };

  std::string AddAcl(Dice& dice, const std::string& path);
  std::string AddQueue(Dice& dice, const std::string& path);
  static std::string YarnText(const ModelRule& rule);
  static ModelRule AnyYunikornRule(Dice& dice, int depth, std::string& text);

  bool IsLeaf(const std::string& path) const;
  bool IsDeclared(const std::string& path) const;
  bool IsWithinLastingLeaf(const std::string& path) const;
  bool Admits(const std::string& path, const AppSettings& app) const;
  // Each gives a path, "" to pass, or "!" to refuse.
  std::string ByYarnRule(const ModelRule& rule, const AppSpec& app) const;
  std::string ByYunikornRule(const ModelRule& rule, const AppSpec& app) const;
  std::string Place(const AppSpec& app) const;

  bool is_yarn_ = false;
  std::map<std::string, ModelQueue> queues_;
  std::vector<ModelRule> rules_;
  std::string file_;
};

}  // namespace fairshare
