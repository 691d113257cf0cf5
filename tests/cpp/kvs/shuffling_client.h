#pragma once

#include <map>
#include <utility>

#include "offpath/kvs.h"
#include "system/random.h"

namespace offpath::kvs::test::redis {

/// A store in a map that takes every liberty of `Client`'s contract: it refuses requests at random,
/// and they take effect, and are reported, late and in any order.
class ShufflingClient final : public Client {
 public:
  explicit ShufflingClient(std::uint64_t seed) : random_(seed) {}

  std::map<std::string, std::string> items;
  std::size_t window = 64;
  std::size_t max_items = SIZE_MAX;
  std::size_t requests_taken = 0;
  /// Nothing takes effect meanwhile.
  bool is_stalled = false;
  bool has_host = true;

  bool start_get(std::string_view key, std::uint64_t tag) override {
    return start({Verb::get, tag, std::string(key)});
  }
  bool start_put(std::string_view key, std::string_view value, std::uint64_t tag) override {
    return start({Verb::put, tag, std::string(key), std::string(value)});
  }
  bool start_remove(std::string_view key, std::uint64_t tag) override {
    return start({Verb::remove, tag, std::string(key)});
  }

  std::span<const Result> poll() override {
    reported_.clear();
    results_.clear();
    for (std::size_t steps = is_stalled ? 0 : random_.next() % 12; steps > 0; --steps) advance();
    for (const Request& request : reported_) {
      results_.push_back({request.tag, request.value, request.outcome});
    }
    return results_;
  }

  [[nodiscard]] std::size_t under_way() const noexcept override { return requests_.size(); }
  [[nodiscard]] bool is_connected() const noexcept override { return has_host; }

 private:
  enum class Verb : std::uint8_t { get, put, remove };

  struct Request {
    Verb verb;
    std::uint64_t tag;
    std::string key;
    std::string value{};
    Outcome outcome = Outcome::ok;
    bool has_taken_effect = false;
  };

  bool start(Request request) {
    if (!requests_.empty() && (requests_.size() >= window || random_.next() % 16 == 0))
      return false;
    requests_.push_back(std::move(request));
    ++requests_taken;
    return true;
  }

  void advance() {
    if (requests_.empty()) return;
    std::swap(requests_[random_.next() % requests_.size()], requests_.back());
    Request& request = requests_.back();
    if (std::exchange(request.has_taken_effect, true)) {
      reported_.push_back(std::move(request));
      requests_.pop_back();
    } else {
      request.outcome = carry_out(request);
    }
  }

  Outcome carry_out(Request& request) {
    if (!has_host) return Outcome::unavailable;
    if (request.key.size() > kMaxKeyBytes || request.value.size() > kMaxValueBytes) {
      return Outcome::too_long;
    }
    const auto item = items.find(request.key);
    if (request.verb == Verb::put) {
      if (item == items.end() && items.size() >= max_items) return Outcome::full;
      items[request.key] = std::exchange(request.value, {});
    } else if (item == items.end()) {
      return Outcome::not_found;
    } else if (request.verb == Verb::get) {
      request.value = item->second;
    } else {
      items.erase(item);
    }
    return Outcome::ok;
  }

  SeededRandom random_;
  std::vector<Request> requests_;
  std::vector<Request> reported_;
  std::vector<Result> results_;
};

}  // namespace offpath::kvs::test::redis
