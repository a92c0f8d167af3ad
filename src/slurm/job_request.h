// Turns the options of sbatch, srun or salloc into an app.
#pragma once

#include "fairshare/v1/app_service.pb.h"
#include "slurm/job_shape.h"

namespace fairshare::slurm {

struct JobRequest {
  v1::Request& request() { return *submission.mutable_requests(0); }

  v1::SubmitAppRequest submission;
  JobShape shape;
  std::vector<int64_t> indexes;  // Of an array.
};

// The command has these arguments, and its directory and variables. Its streams are left to the
// caller.
absl::StatusOr<JobRequest> RequestFor(Client& client, Arguments options, const std::string& name,
                                      Words arguments);

// With Slurm's words for a refusal, where it has any.
absl::StatusOr<v1::App> SubmitJob(Client& client, const JobRequest& job);

// As Slurm does for --test-only.
void SayItWouldRun(const JobRequest& job);

}  // namespace fairshare::slurm
