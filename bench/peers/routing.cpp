/// Prints the nanoseconds of a routing decision ("route"), or of a look-up in a map by number
/// ("map") or by name ("names").

#include <chrono>
#include <iostream>
#include <offpath/router.hpp>
#include <random>
#include <unordered_map>

namespace {

constexpr std::uint32_t kRounds = 50'000'000;
constexpr std::uint32_t kDrawn = 1U << 16U;
/// As in a thread that serves 20M requests a second, so the router's intervals are in the figure.
constexpr std::int64_t kGapNs = 50;

template <class Ask>
double time_of(Ask ask) {
  std::mt19937 random(1);
  std::vector<std::uint8_t> classes(kDrawn);
  for (std::uint8_t& each : classes) each = random() % 3;
  const auto start = std::chrono::steady_clock::now();
  for (std::uint32_t i = 0; i < kRounds; ++i) {
    const int answer = ask(classes[i % kDrawn], i * kGapNs);
    asm volatile("" : : "r"(answer) : "memory");
  }
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  return took.count() / kRounds;
}

}  // namespace

int main(int count, char** arguments) {
  if (count > 1 && arguments[1] == std::string_view("map")) {
    // The quickest that a map gets: three small keys, inlined, in cache.
    std::unordered_map<std::uint32_t, int> map{{0, 0}, {1, 1}, {2, 2}};
    std::cout << time_of([&](std::uint32_t key, std::int64_t) { return map.find(key)->second; });
    return 0;
  }
  if (count > 1 && arguments[1] == std::string_view("names")) {
    const std::vector<std::string> keys{"a", "b", "c"};
    std::unordered_map<std::string, int> map{{"a", 0}, {"b", 1}, {"c", 2}};
    std::cout << time_of([&](std::uint32_t n, std::int64_t) { return map.find(keys[n])->second; });
    return 0;
  }
  const std::string ways = R"(", "alternatives": [{"name": "x", "share": 0.5},
    {"name": "y", "share": 0.3}, {"name": "z", "share": 0.2}]})";
  const std::string json = R"({"format": 1, "source": "", "device": "", "requests": [{"name": "a)" +
                           ways + R"(, {"name": "b)" + ways + R"(, {"name": "c)" + ways + "]}";
  const std::vector names{"x", "y", "z"};
  offpath::Router router(offpath::Plan::parse(json, OFFPATH_CALLER_SHOWS_NOTICE),
                         {{"a", names}, {"b", names}, {"c", names}});
  std::cout << time_of(
      [&](std::uint32_t key, std::int64_t now) { return router.route(key, now).alternative; });
}
