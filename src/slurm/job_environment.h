// The variables and the file names that a job gets.
#pragma once

#include "slurm/job_shape.h"

namespace fairshare::slurm {

using VariableMap = std::map<std::string, std::string>;

// It names a directory that lasts as long as the job.
inline constexpr const char* kStepDirectoryVariable = "FAIRSHARE_STEP_DIRECTORY";

// What --export passes on of this process's environment.
VariableMap ExportedVariables(const Arguments& options, bool starts_job);

// As patterns, which the node fills in. `indexes` are those of an array.
VariableMap JobVariables(const Arguments& options, const JobShape& shape,
                         const std::vector<int64_t>& indexes);

// Slurm's pattern for a file name, as one of ours. `own` has the letters that are known already.
std::string FilePattern(const std::string& given, const std::map<char, std::string>& own);

// A pattern that stands for just this text.
std::string Literal(const std::string& text);

}  // namespace fairshare::slurm
