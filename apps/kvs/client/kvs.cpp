/// The rest of `offpath/kvs.h`: names, and the calls that wait.

#include "client/store_client.h"
#include "load/waiter.h"

namespace offpath::kvs {
namespace {

/// Runs `start(i)` for each `i` below `count` until it succeeds, and gives each result to `take`.
template <class Start, class Take>
void run_all(Client& client, std::size_t count, Start start, Take take) {
  if (client.under_way() > 0) fail("a call that waits was made while requests are under way");
  std::optional<Outcome> failure;
  Waiter waiter(false, {});
  for (std::size_t started = 0; started < count || client.under_way() > 0;) {
    while (started < count && start(started)) ++started;
    const std::span<const Result> results = client.poll();
    for (const Result& result : results) {
      result.outcome <= Outcome::not_found ? take(result) : void(failure = result.outcome);
    }
    if (results.empty()) waiter.idle();
  }
  if (failure) fail("{}", describe(*failure));
}

}  // namespace

const char* name_of(Alternative alternative) noexcept {
  const auto number = static_cast<std::size_t>(alternative);
  return number < kAlternativeNames.size() ? kAlternativeNames[number] : "unknown";
}

Alternative alternative_named(std::string_view name) {
  const std::vector<std::string> names(kAlternativeNames.begin(), kAlternativeNames.end());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("\"{}\" is no alternative. Use {}.", name, joined(names, ", "));
  return static_cast<Alternative>(found - names.begin());
}

const char* describe(Outcome outcome) noexcept {
  switch (outcome) {
    case Outcome::ok:
      return "done";
    case Outcome::not_found:
      return "the key is not there";
    case Outcome::full:
      return "the store is full";
    case Outcome::too_long:
      return "a key has at most 250 B, and a value 1 MiB";
    case Outcome::unavailable:
      break;
  }
  return "the store's host is lost";
}

std::optional<std::string> Client::get(std::string_view key) {
  return std::move(multi_get({&key, 1}).front());
}

std::vector<std::optional<std::string>> Client::multi_get(std::span<const std::string_view> keys) {
  std::vector<std::optional<std::string>> values(keys.size());
  run_all(
      *this, keys.size(), [&](std::size_t i) { return start_get(keys[i], i); },
      [&](const Result& result) {
        if (result.outcome == Outcome::ok) values[result.tag] = result.value;
      });
  return values;
}

void Client::put(std::string_view key, std::string_view value) {
  run_all(
      *this, 1, [&](std::size_t) { return start_put(key, value, 0); }, [](const Result&) {});
}

bool Client::remove(std::string_view key) {
  bool was_there = false;
  run_all(
      *this, 1, [&](std::size_t) { return start_remove(key, 0); },
      [&](const Result& result) { was_there = result.outcome == Outcome::ok; });
  return was_there;
}

std::unique_ptr<Client> connect(const ClientOptions& options) {
  auto client = std::make_unique<StoreClient>(options);
  client->finish_connecting();
  return client;
}

}  // namespace offpath::kvs
