// Keeps commands off nodes that refuse them, or on which they keep failing. A node is avoided only
// for the request or the user that it has failed, so nobody can take one away from others.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/execution/executor.h"

namespace fairshare {

class Steering {
 public:
  Steering(Tables& tables, Placer& placer, Holds& holds, Relocator& relocator)
      : tables_(tables), placer_(placer), holds_(holds), relocator_(relocator) {}

  // Without the nodes that it avoids, as far as that leaves any that could hold it.
  Shape& ShapeFor(const Request& request);
  // Gives it that shape, if it has another.
  void Reshape(Request& request);

  // Before the allocation ends. Returns whether another node is to be tried.
  bool NoteRefusal(const Allocation& allocation);
  // After a command has ended by itself.
  void NoteResult(const Allocation& allocation);
  void OnTimer(NodeId id);

 private:
  // Null if no other node could hold it.
  Shape* ShapeWithout(const Request& request, const std::vector<std::string>& nodes);
  void Avoid(Node& node, const std::string& user, Trouble& trouble);
  void ReshapeAllOf(const std::string& user);

  Tables& tables_;
  Placer& placer_;
  Holds& holds_;
  Relocator& relocator_;
  std::map<std::string, std::vector<std::string>> avoided_;  // Names of nodes, by user.
};

}  // namespace fairshare
