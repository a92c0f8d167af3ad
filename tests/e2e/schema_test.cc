// The JSON Schema for editors, against the parser.
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "config/queue_file.h"
#include "config/settings_reader.h"
#include "support/matchers.h"
#include "support/process.h"

namespace fairshare {
namespace {

constexpr const char* kSchema = SOURCE_DIR "/config/queues.schema.json";

bool SchemaAccepts(const std::string& json) {
  const ScratchDirectory files;
  return Process({"/usr/bin/python3", "-m", "jsonschema", "-i", files.Write("queues.json", json),
                  kSchema})
             .Wait()
             .status == 0;
}

TEST(Schema, HasExactlyTheParsersKeysAndBothAcceptItsExamples) {
  const nlohmann::json schema = nlohmann::json::parse(ReadFile(kSchema).value());
  std::vector<std::string> keys;
  nlohmann::json example;
  for (const auto& [key, property] : schema["properties"].items()) {
    keys.push_back(key);
    const nlohmann::json* at = &property;
    while (!at->contains("examples"))
      at = &schema.at(nlohmann::json::json_pointer(at->at("$ref").get<std::string>().substr(1)));
    example[key] = at->at("examples")[0];
  }
  std::vector<std::string> known = SettingsKeys().known;
  known.insert(known.end(), {"name", "queues", "child_template", "resources", "routing"});
  EXPECT_THAT(keys, testing::UnorderedElementsAreArray(known));
  EXPECT_TRUE(IsOk(ParseQueueFile(example.dump())));
  EXPECT_TRUE(SchemaAccepts(example.dump()));
}

TEST(Schema, RefusesWhatTheParserRefuses) {
  for (const char* const json :
       {R"({"wieght": 1})", R"({"queues": [{"weight": 1}]})", R"({"policy": "lifo"})",
        R"({"max": {"cpu": "0,5"}})", R"({"limits": [{"user": "a", "group": "b", "max_apps": 1}]})",
        R"({"max_time_limit": 30})"}) {
    EXPECT_FALSE(ParseQueueFile(json).ok()) << json;
    EXPECT_FALSE(SchemaAccepts(json)) << json;
  }
}

}  // namespace
}  // namespace fairshare
