#include "agent/supervisor/protocol.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace fairshare::supervisor {
namespace {

void Put(const std::string& text, std::string& bytes) {
  bytes.append(text.c_str(), text.size() + 1);
}
void Put(int64_t number, std::string& bytes) { Put(std::to_string(number), bytes); }
template <typename Item>
void Put(const std::vector<Item>& list, std::string& bytes) {
  Put(std::ssize(list), bytes);
  for (const Item& item : list) Put(item, bytes);
}

void Take(const char*& next, std::string& text) {
  text = next;
  next += text.size() + 1;
}
void Take(const char*& next, int64_t& number) {
  std::string text;
  Take(next, text);
  number = std::strtoll(text.c_str(), nullptr, 10);
}
template <typename Item>
void Take(const char*& next, std::vector<Item>& list) {
  int64_t size = 0;
  for (Take(next, size); size > 0; --size) Take(next, list.emplace_back());
}

}  // namespace

int64_t MillisecondsSinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

std::string ReadLink(int directory, const char* name) {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlinkat(directory, name, target.data(), target.size());
  return {target.data(), static_cast<size_t>(size < 0 ? 0 : size)};
}

std::string Encode(const Result& result) {
  std::string text = std::to_string(result.code);
  for (const int64_t number :
       {static_cast<int64_t>(result.cause), result.ran_ms, result.ended_ms, result.output_end})
    text += " " + std::to_string(number);
  return text;
}

std::optional<Result> ReadResult(int directory) {
  const std::string text = ReadLink(directory, kExitLink);
  if (text.empty()) return std::nullopt;
  const char* next = text.c_str();
  const auto take = [&]() -> int64_t {
    char* end = nullptr;
    const int64_t number = std::strtoll(next, &end, 10);
    return std::exchange(next, end) == end ? -1 : number;
  };
  return Result{static_cast<int>(take()), static_cast<Cause>(take()), take(), take(), take()};
}

std::string Encode(const Launch& launch) {
  std::string bytes;
  Launch::ForEachField(launch, [&](const auto& field) { Put(field, bytes); });
  return bytes;
}

Launch Decode(const std::string& bytes) {
  Launch launch;
  const char* next = bytes.c_str();
  Launch::ForEachField(launch, [&](auto& field) { Take(next, field); });
  return launch;
}

}  // namespace fairshare::supervisor
