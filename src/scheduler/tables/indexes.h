// Where each index of an app's array stands.
#pragma once

#include <algorithm>

#include "scheduler/model/app.h"

namespace fairshare {

// It has one request with a count that is no gang, or several that continue one.
inline bool IsArray(const App& app) {
  if (app.requests.empty() || app.requests[0]->gang ||
      app.requests[0]->spec.mode == RequestMode::kKeep)
    return false;
  return std::all_of(app.requests.begin() + 1, app.requests.end(),
                     [](const auto& request) { return request->earlier != nullptr; });
}

inline int64_t IndexAt(const Request& request, int64_t position) {
  return request.spec.array.indexes.empty() ? position : request.spec.array.indexes[position];
}

inline bool HasIndex(const Request& request, int64_t index) {
  const std::vector<int64_t>& listed = request.spec.array.indexes;
  return listed.empty()
             ? index >= 0 && index < std::max(request.spec.number, request.progress.next_index)
             : std::ranges::binary_search(listed, index);
}

// Among this request and those that continue it. Null if none has it.
inline Request* FindHolder(Request& first, int64_t index) {
  Request* request = &first;
  while (request != nullptr && !HasIndex(*request, index)) request = request->later;
  return request;
}

inline bool HasHadItsTurn(const Request& request, int64_t index) {
  return request.progress.next_index > 0 &&
         index <= IndexAt(request, request.progress.next_index - 1);
}

inline bool IsWaiting(const Request& request, int64_t index) {
  return request.reruns.contains(index) || request.blocked.contains(index) ||
         (!HasHadItsTurn(request, index) && !request.skipped.contains(index));
}

}  // namespace fairshare
