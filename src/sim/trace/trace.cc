#include "sim/trace/trace.h"

#include <zlib.h>

#include <filesystem>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "sim/trace/rows.h"

namespace fairshare {
namespace {

// zlib reads a file that is not gzipped as it is.
absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(int64_t, absl::string_view)> visit) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) return FileError("read", path);
  const auto too_large = [&] {
    return Invalid(Printable(path), " is above the limit of ", limits::kLogBytes >> 30,
                   " GiB for a log, unpacked");
  };
  std::error_code unsized;
  if (std::filesystem::file_size(path, unsized) > limits::kLogBytes && !unsized) return too_large();
  std::string buffer(limits::kLogLineBytes + 2, '\0');
  int64_t number = 0;
  for (int64_t before = 0;
       gzgets(file.get(), buffer.data(), static_cast<int>(buffer.size())) != nullptr;) {
    const int64_t after = gztell(file.get());
    const absl::string_view line(buffer.data(), after - std::exchange(before, after));
    const auto here = [&] { return absl::StrCat(Printable(path), ":", number); };
    ++number;
    if (absl::StrContains(line, '\0'))
      return Invalid(here(), ": this is not plain text; save it as UTF-8, or gzip it");
    if (absl::StripSuffix(line, "\n").size() > limits::kLogLineBytes)
      return Invalid(here(), ": the line is above the limit of ", limits::kLogLineBytes, " bytes");
    if (after > limits::kLogBytes) return too_large();
    if (const absl::Status status = visit(number, line); !status.ok())
      return Within(here(), status);
  }
  int error = Z_OK;
  const char* const cause = gzerror(file.get(), &error);
  return error == Z_OK ? absl::OkStatus() : Invalid("cannot read ", Printable(cause));
}

class TraceReader {
 public:
  absl::Status Take(int64_t number, absl::string_view line) {
    line =
        absl::StripSuffix(absl::StripSuffix(absl::StripPrefix(line, "\xEF\xBB\xBF"), "\n"), "\r");
    const absl::string_view text = absl::StripAsciiWhitespace(line);
    // A spreadsheet saves an empty row as its delimiters.
    if (text.find_first_not_of(",;") == absl::string_view::npos || text.front() == '#' ||
        (text.front() == ';' && !sacct_))
      return absl::OkStatus();
    if (!sacct_ && trace.jobs.empty() &&
        (SacctRows::IsHeader(line) || std::ranges::count(line, '|') > 2)) {
      ASSIGN_OR_RETURN(sacct_, SacctRows::FromHeader(line));
      // What came before was a title.
      trace.left_out = {};
      return absl::OkStatus();
    }
    absl::StatusOr<Job> job = sacct_ ? sacct_->Parse(line) : ParseSwfRow(text);
    if (!job.ok()) {
      trace.left_out.Add(std::string(job.status().message()), number);
      return absl::OkStatus();
    }
    if (trace.jobs.size() == limits::kLoggedJobs)
      return Invalid("the log has more than the limit of ", limits::kLoggedJobs, " jobs");
    trace.jobs.emplace_back(*std::move(job)).line = number;
    return absl::OkStatus();
  }

  void DropPartsOfWholeJobs() {
    if (std::ranges::none_of(trace.jobs, &Job::is_part)) return;
    absl::flat_hash_set<std::string> wholes;
    for (const Job& job : trace.jobs) {
      if (!job.is_part) wholes.insert(job.name);
    }
    std::erase_if(trace.jobs, [&](const Job& job) {
      const bool repeats = job.is_part && wholes.contains(job.name);
      if (repeats) trace.left_out.Add("a part of a job", job.line);
      return repeats;
    });
  }

  Trace trace;

 private:
  std::optional<SacctRows> sacct_;
};

}  // namespace

absl::StatusOr<Trace> ReadTrace(const std::string& path) {
  TraceReader reader;
  RETURN_IF_ERROR(ForEachLine(
      path, [&](int64_t number, absl::string_view line) { return reader.Take(number, line); }));
  reader.DropPartsOfWholeJobs();
  return std::move(reader.trace);
}

}  // namespace fairshare
