#include "agent/supervisor/protocol.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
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
  for (const int64_t number : {static_cast<int64_t>(result.cause), result.ran_ms, result.ended_ms,
                               result.output_end, result.signal, result.peak_memory, result.cpu_ms})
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
  return Result{static_cast<int>(take()),
                static_cast<Cause>(take()),
                take(),
                take(),
                take(),
                take(),
                take(),
                take()};
}

std::string Encode(const Launch& launch) {
  std::string bytes;
  Launch::ForEachField(launch, [&](const auto& field) { Put(field, bytes); });
  return bytes;
}

Launch Decode(const std::string& bytes) {
  Launch launch;
  const char* next = bytes.c_str();
  Launch::ForEachField(launch, [&](auto& field) {
    if (next < bytes.c_str() + bytes.size()) Take(next, field);
  });
  return launch;
}

// The one byte of data says which of them there are.
bool SendEnds(int socket, const SessionEnds& ends) {
  uint8_t present = 0;
  std::vector<int> sent;
  for (size_t place = 0; place < ends.size(); ++place) {
    if (ends[place] < 0) continue;
    present |= 1U << place;
    sent.push_back(ends[place]);
  }
  iovec data{&present, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof ends)> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  if (!sent.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(sent.size() * sizeof(int));
    *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sent.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), sent.data(), sent.size() * sizeof(int));
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

std::optional<SessionEnds> ReceiveEnds(int socket) {
  uint8_t present = 0;
  iovec data{&present, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(SessionEnds))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != 1 || (message.msg_flags & MSG_CTRUNC) != 0)
    return std::nullopt;
  SessionEnds ends = kNoEnds;
  for (size_t place = 0, next = 0; place < ends.size(); ++place) {
    if ((present >> place & 1U) != 0)
      std::memcpy(&ends[place], &control[CMSG_LEN(next++ * sizeof(int))], sizeof(int));
  }
  return ends;
}

sockaddr_un SocketIn(int directory, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("/proc/self/fd/" + std::to_string(directory) + "/" + name)
      .copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  return address;
}

std::string ContentOf(int file) {
  std::string bytes(std::max<off_t>(0, lseek(file, 0, SEEK_END)), '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file, bytes.data(), bytes.size(), 0)));
  return bytes;
}

}  // namespace fairshare::supervisor
