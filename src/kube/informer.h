// Follows one kind of object: it lists them, watches from there, and lists again after any break.
#pragma once

#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "kube/api_server.h"
#include "kube/json.h"

namespace fairshare::kube {

class Informer {
 public:
  struct Options {
    std::string path;  // Such as "/api/v1/pods".
    std::function<void(const Json&)> put;
    // After a break the object has only its uid, namespace and name.
    std::function<void(const Json&)> erase;
    bool may_be_absent = false;  // It is a custom resource.
  };

  Informer(ApiServer& api, Options options) : api_(api), options_(std::move(options)) { List(""); }
  Informer(const Informer&) = delete;
  Informer& operator=(const Informer&) = delete;
  ~Informer() = default;

  bool is_current() const { return is_current_; }

 private:
  void List(const std::string& next_page);
  void TakePage(const Json& page);
  void Watch();
  void TakeEvent(const Json& event);
  void Put(const Json& object);
  void StartOver(const Reply& reply);

  struct Known {
    std::string space;
    std::string name;
    int listing = 0;  // The last that had it.
  };

  ApiServer& api_;
  const Options options_;
  absl::flat_hash_map<std::string, Known> known_;  // By uid.
  int listing_ = 0;
  std::string version_;
  std::string last_problem_;
  bool is_current_ = false;
};

}  // namespace fairshare::kube
