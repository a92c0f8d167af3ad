// How much of a request is still wanted.
#pragma once

#include <algorithm>

#include "scheduler/model/app.h"

namespace fairshare {

// Those that it has asked for and not had, whatever has become of its app.
inline int64_t UnmetOf(const Request& request, int64_t running) {
  const RequestProgress& progress = request.progress;
  const int64_t spent = request.spec.mode == RequestMode::kCount
                            ? progress.finished + progress.failed + progress.cancelled
                            : 0;
  if (request.gang && spent + running > 0) return 0;
  return std::max<int64_t>(0, request.spec.number - spent - running);
}

// Those that have yet to run, however many may run at a time.
inline int64_t LeftOf(const Request& request, int64_t running) {
  return request.app->live() && !request.app->facts.barred ? UnmetOf(request, running) : 0;
}

// How many are pending while `running` of them run.
inline int64_t PendingOf(const Request& request, int64_t running) {
  const int64_t left = request.backs_off ? 0 : LeftOf(request, running);
  const int64_t most = request.spec.array.max_parallel;
  return most == 0 ? left : std::clamp<int64_t>(most - running, 0, left);
}

inline int64_t IndexAt(const Request& request, int64_t position) {
  return request.spec.array.indexes.empty() ? position : request.spec.array.indexes[position];
}

}  // namespace fairshare
