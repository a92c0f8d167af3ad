// Reads the API server's JSON without exceptions. What is missing or of another type reads as
// empty.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace fairshare::kube {

using Json = nlohmann::json;
using Labels = std::map<std::string, std::string>;

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like the next, it returns a part of it.
inline const Json& At(const Json& value) { return value; }

template <typename... Keys>
const Json& At(const Json& value, const char* key, Keys... rest) {
  static const Json kNothing;
  const auto found = value.find(key);
  return found == value.end() ? kNothing : At(*found, rest...);
}

template <typename... Keys>
std::string TextAt(const Json& value, Keys... keys) {
  const Json& found = At(value, keys...);
  return found.is_string() ? found.get<std::string>() : "";
}

template <typename... Keys>
int64_t NumberAt(const Json& value, Keys... keys) {
  const Json& found = At(value, keys...);
  return found.is_number_integer() ? found.get<int64_t>() : 0;
}

inline std::vector<std::string> TextsOf(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list) texts.push_back(TextAt(item));
  return texts;
}

inline Labels LabelsOf(const Json& object) {
  Labels labels;
  for (const auto& item : object.items()) labels[item.key()] = TextAt(item.value());
  return labels;
}

inline Json ParseJson(const std::string& text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

inline std::string TextOf(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace fairshare::kube
