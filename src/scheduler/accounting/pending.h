// How much of a request is still wanted.
#pragma once

#include <algorithm>

#include "scheduler/tables/indexes.h"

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
  if (request.backs_off || request.app->blocked) return 0;
  const int64_t left = std::max<int64_t>(0, LeftOf(request, running) - std::ssize(request.blocked));
  const int64_t most = request.spec.array.max_parallel;
  if (most == 0) return left;
  for (const Request* earlier = request.earlier; earlier != nullptr; earlier = earlier->earlier)
    running += earlier->running;
  return std::clamp<int64_t>(most - running, 0, left);
}

}  // namespace fairshare
