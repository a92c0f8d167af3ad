#include "api/documents.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <yaml-cpp/emitter.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace fairshare {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Json = nlohmann::ordered_json;

constexpr int kSingle = -1;

Json ToTree(const Message& message);

Json WithoutNeedlessFraction(double number) {
  constexpr double kExactUpTo = 0x1p62;
  if (number == std::floor(number) && std::abs(number) <= kExactUpTo)
    return static_cast<int64_t>(number);
  return number;
}

// `index` is a position in a repeated field, or kSingle.
Json ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const Reflection& read = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return index == kSingle ? (read.*single)(message, field)
                            : (read.*repeated)(message, field, index);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return WithoutNeedlessFraction(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat);
    case FieldDescriptor::CPPTYPE_BOOL:
      return get(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return get(&Reflection::GetEnum, &Reflection::GetRepeatedEnum)->name();
    case FieldDescriptor::CPPTYPE_STRING:
      return get(&Reflection::GetString, &Reflection::GetRepeatedString);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
  }
  return ToTree(index == kSingle ? read.GetMessage(message, field)
                                 : read.GetRepeatedMessage(message, field, index));
}

Json FieldOf(const Message& message, const FieldDescriptor* field) {
  if (!field->is_repeated()) return ValueOf(message, field, kSingle);
  Json items = Json::array();
  for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
    items.push_back(ValueOf(message, field, i));
  }
  if (!field->is_map()) return items;
  std::map<std::string, Json> sorted;
  for (Json& entry : items) sorted[entry["key"]] = std::move(entry["value"]);
  return sorted;
}

Json ToTree(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  Json::object_t tree;
  // Growing it would copy all that is below it.
  tree.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* const field = type.field(i);
    const bool absent = field->has_presence() && !message.GetReflection()->HasField(message, field);
    // The command line has already followed every page.
    if (!absent && field->name() != "next_page_token")
      tree.emplace_back(field->name(), FieldOf(message, field));
  }
  return tree;
}

std::string Dump(const Json& tree, int indent) {
  return tree.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

// Text is always quoted, or a name such as "no" or "1e3" would be read back as something else.
void Emit(const Json& tree, YAML::Emitter& out) {
  if (tree.is_structured() && tree.empty()) out << YAML::Flow;
  if (tree.is_object()) {
    out << YAML::BeginMap;
    for (const auto& [key, value] : tree.items()) {
      const bool is_word =
          key.size() > 2 && key != "yes" && key != "off" && key != "true" && key != "false" &&
          key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
      out << YAML::Key << (is_word ? YAML::Auto : YAML::DoubleQuoted) << key << YAML::Value;
      Emit(value, out);
    }
    out << YAML::EndMap;
  } else if (tree.is_array()) {
    out << YAML::BeginSeq;
    for (const Json& item : tree) Emit(item, out);
    out << YAML::EndSeq;
  } else if (tree.is_string()) {
    out << YAML::DoubleQuoted << tree.get<std::string>();
  } else {
    out << Dump(tree, -1);
  }
}

}  // namespace

Json ToJsonTree(const Message& message) { return ToTree(message); }

std::string ToJson(const Json& tree) { return Dump(tree, 2) + "\n"; }
std::string ToJson(const Message& message) { return ToJson(ToTree(message)); }
std::string ToJsonLine(const Message& message) { return Dump(ToTree(message), -1) + "\n"; }

std::string ToYaml(const Message& message) { return ToYaml(ToTree(message)); }

std::string ToYaml(const Json& tree) {
  YAML::Emitter out;
  Emit(tree, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace fairshare
