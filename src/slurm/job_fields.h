// What can be printed of a job.
#pragma once

#include "slurm/format.h"
#include "slurm/jobs.h"

namespace fairshare::slurm {

// For squeue and scontrol.
const Fields<Job>& QueueFields();
// For sacct.
const Fields<Job>& AccountingFields();

}  // namespace fairshare::slurm
