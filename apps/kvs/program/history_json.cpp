#include "program/history_json.h"

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>

#include "system/failure.h"

namespace offpath::kvs {
namespace {

constexpr int kHistoryFormat = 1;
constexpr std::array<std::string_view, 3> kOpWords{"get", "put", "delete"};
constexpr std::size_t kLongestLine = 8U << 20U;

std::int64_t whole_number(const nlohmann::json& fields, const char* name) {
  const nlohmann::json& number = fields.at(name);
  if (!number.is_number_integer() ||
      (number.is_number_unsigned() && number.get<std::int64_t>() < 0)) {
    fail("{} must be a whole number below 2^63", name);
  }
  return number;
}

Operation parse_operation(std::string_view line) {
  const auto refuse_nesting = [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > 1) fail("an operation has nothing nested in it");
    return true;
  };
  const nlohmann::json fields = nlohmann::json::parse(line, refuse_nesting);
  if (fields.value("format", kHistoryFormat) != kHistoryFormat) {
    fail("it is of a newer format. Use the release that wrote it.");
  }
  const auto* const word = std::ranges::find(kOpWords, fields.at("op").get<std::string>());
  if (word == kOpWords.end()) fail("op must be get, put or delete");
  Operation operation{whole_number(fields, "client"),
                      static_cast<Operation::Verb>(word - kOpWords.begin()), fields.at("key")};
  const bool is_put = operation.verb == Operation::Verb::put;
  operation.found = !is_put && fields.at("found").get<bool>();
  if (is_put || (operation.verb == Operation::Verb::get && operation.found)) {
    operation.value = fields.at("value");
  }
  operation.called = whole_number(fields, "call_ns");
  operation.returned = whole_number(fields, "return_ns");
  if (operation.returned < operation.called) fail("it returns before it is called");
  return operation;
}

}  // namespace

nlohmann::json to_json_list(std::span<const Operation> history) {
  nlohmann::json list = nlohmann::json::array();
  for (const Operation& each : history) {
    const bool has_value =
        each.verb == Operation::Verb::put || (each.verb == Operation::Verb::get && each.found);
    list.push_back({{"format", kHistoryFormat},
                    {"client", each.client},
                    {"op", kOpWords[static_cast<std::size_t>(each.verb)]},
                    {"key", each.key},
                    {"value", has_value ? nlohmann::json(each.value) : nlohmann::json()},
                    {"found", each.found},
                    {"call_ns", each.called},
                    {"return_ns", each.returned}});
  }
  return list;
}

std::vector<Operation> read_history(const std::filesystem::path& file) {
  std::ifstream stream(file);
  if (!stream) fail("cannot read {}: {}", file.string(), error_text(errno));
  std::vector<Operation> history;
  std::vector<char> line(kLongestLine);
  std::size_t number = 1;
  for (; stream.getline(line.data(), kLongestLine); ++number) {
    const std::string_view written(line.data(), stream.gcount() - (stream.eof() ? 0 : 1));
    if (written.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    try {
      history.push_back(parse_operation(written));
    } catch (const std::exception& error) {
      fail("{}, line {}: {}", file.string(), number, error.what());
    }
  }
  if (stream.bad()) fail("cannot read {}: {}", file.string(), error_text(errno));
  if (!stream.eof()) fail("{}, line {}: it is longer than 8 MiB", file.string(), number);
  if (history.empty()) fail("{} holds no operations", file.string());
  return history;
}

}  // namespace offpath::kvs
