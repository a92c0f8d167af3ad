#include "agent/supervisor/protocol.h"

#include <cstdlib>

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
