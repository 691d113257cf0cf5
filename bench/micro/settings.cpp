#include "micro/settings.h"

#include <sched.h>

#include <charconv>

#include "system/failure.h"

namespace offpath::micro {
namespace {

std::size_t number(std::string_view key, std::string_view value, std::size_t low,
                   std::size_t high) {
  std::size_t parsed = 0;
  const char* end = value.data() + value.size();
  const std::from_chars_result result = std::from_chars(value.data(), end, parsed);
  if (result.ec != std::errc() || result.ptr != end) {
    fail("{} is \"{}\", and must be a whole number", key, value);
  }
  require_range(key, parsed, low, high);
  return parsed;
}

}  // namespace

Settings parse_settings(std::span<char* const> words) {
  if (words.empty()) fail("name a benchmark");
  Settings settings;
  settings.benchmark = words.front();
  for (const std::string_view word : words.subspan(1)) {
    const std::string_view key = word.substr(0, word.find('='));
    const std::string_view value = word.substr(std::min(key.size() + 1, word.size()));
    if (key == "size_bytes") {
      settings.size_bytes = number(key, value, 1, 1U << 22U);
    } else if (key == "working_set_bytes") {
      settings.working_set_bytes = number(key, value, 1024, std::size_t{1} << 36U);
    } else if (key == "batch") {
      settings.batch = number(key, value, 1, 128);
    } else if (key == "deadline_s") {
      settings.deadline_s = number(key, value, 1, 1'000'000);
    } else if (key == "cpu") {
      settings.cpus.push_back(static_cast<int>(number(key, value, 0, CPU_SETSIZE - 1)));
    } else if (key == "prefer") {
      settings.prefer = value;
    } else if (key == "card") {
      settings.cards.emplace_back(value);
    } else {
      fail("\"{}\" is not a setting", word);
    }
  }
  return settings;
}

}  // namespace offpath::micro
