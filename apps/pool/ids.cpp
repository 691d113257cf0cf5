/// Snort's rules, as the command has boiled them down: ranges of addresses and ports, and patterns
/// that must or must not match a packet's payload.

#include "accel/candidate.h"
#include "pipelines.h"
#include "system/bytes.h"

namespace offpath::pool {
namespace {

class Ranges {
 public:
  explicit Ranges(Words& words) {
    for (std::size_t left = words.next(); left > 0; --left)
      ends_.push_back({words.next(), words.next()});
  }

  [[nodiscard]] bool holds(std::uint32_t value) const noexcept {
    const auto found =
        std::ranges::partition_point(ends_, [&](auto& its) { return its[1] < value; });
    return found != ends_.end() && (*found)[0] <= value;
  }

 private:
  std::vector<std::array<std::uint32_t, 2>> ends_;
};

struct Signature {
  std::uint32_t sid;
  bool drops;
  bool is_two_way;
  Ranges protocols, sources, source_ports, destinations, destination_ports;
  /// Places among the patterns. At least one is needed.
  std::vector<std::uint32_t> needed{}, forbidden{};

  [[nodiscard]] bool covers(const Flow& its) const noexcept {
    const auto goes = [this](auto from, auto from_port, auto to, auto to_port) {
      return source_ports.holds(from_port) && destination_ports.holds(to_port) &&
             sources.holds(from) && destinations.holds(to);
    };
    return protocols.holds(its.protocol) &&
           (goes(its.source, its.source_port, its.destination, its.destination_port) ||
            (is_two_way &&
             goes(its.destination, its.destination_port, its.source, its.source_port)));
  }
};

/// Empty if the engine takes it.
std::string objection_to(const std::string& pattern) try {
  accel::cpu_candidate(accel::Op::regex).make({.op = accel::Op::regex, .patterns = {pattern}});
  return "";
} catch (const Error& error) {
  return error.what();
}

/// The rules that the engine can take, and their patterns.
struct RuleSet {
  std::vector<std::string> patterns;
  /// Each rule is with the first pattern that it needs.
  std::vector<std::vector<Signature>> by_pattern;

  explicit RuleSet(Pipeline& pipeline) {
    for (Words words(pipeline, "rules"); words.has_more();) {
      Signature rule{words.next(),  words.next<bool>(), words.next<bool>(), Ranges(words),
                     Ranges(words), Ranges(words),      Ranges(words),      Ranges(words)};
      std::string objection;
      std::array<std::vector<std::string>, 2> lists;
      for (auto& list : lists) {
        for (std::size_t left = words.next(); left > 0; --left) {
          const bool is_plain = words.next<bool>();
          list.push_back(words.next<std::string>());
          if (!is_plain && objection.empty()) objection = objection_to(list.back());
        }
      }
      if (!objection.empty()) {
        pipeline.warn(text("rule {} is left out: {}", rule.sid, objection));
        continue;
      }
      for (const std::string& each : lists[0]) rule.needed.push_back(place_of(each));
      for (const std::string& each : lists[1]) rule.forbidden.push_back(place_of(each));
      by_pattern[rule.needed.at(0)].push_back(std::move(rule));
    }
    if (patterns.empty()) fail("no rule is left");
  }

 private:
  std::uint32_t place_of(const std::string& pattern) {
    const auto [its, is_new] = places_.try_emplace(pattern, patterns.size());
    if (is_new) patterns.push_back(pattern);
    by_pattern.resize(patterns.size());
    return its->second;
  }

  std::map<std::string, std::uint32_t> places_;
};

using Alerts = Table<std::uint32_t, std::uint64_t>;

struct Judge {
  std::vector<std::vector<Signature>> by_pattern;
  Alerts alerts;
  Reason alerted, blocked, failed;
  std::vector<std::uint32_t> matches{};

  void operator()(Packet& packet, std::optional<Bytes> found) {
    if (!found) return packet.pass(failed);
    matches.clear();
    while (const auto each = take<std::uint32_t>(*found)) matches.push_back(*each);
    const auto has = [this](std::uint32_t each) {
      return std::ranges::binary_search(matches, each);
    };
    bool drops = false;
    for (const std::uint32_t pattern : matches) {
      for (const Signature& rule : by_pattern[pattern]) {
        if (!rule.covers(packet.flow) || !std::ranges::all_of(rule.needed, has) ||
            std::ranges::any_of(rule.forbidden, has)) {
          continue;
        }
        if (std::uint64_t* count = alerts.add(rule.sid)) ++*count;
        (drops = drops || rule.drops) ? packet.drop(blocked) : packet.pass(alerted);
      }
    }
  }
};

}  // namespace

void build_ids(Pipeline& pipeline) {
  RuleSet rules(pipeline);
  const auto alerts = pipeline.table<std::uint32_t, std::uint64_t>(Access::own_writes);
  pipeline.transform("screen", [](Packet& packet) {
    if (packet.flaw() != Flaw::none) packet.pass(reason_for(packet.flaw()));
  });
  pipeline.accelerate(
      "scan", {.op = Offload::Op::regex, .patterns = std::move(rules.patterns)},
      [](const Packet& packet) { return Job{packet.payload()}; },
      Judge{std::move(rules.by_pattern), alerts, pipeline.reason("alerted"),
            pipeline.reason("blocked"), pipeline.reason("not_scanned")});
  pipeline.report([alerts] {
    using Totals = std::map<std::uint32_t, std::uint64_t>;
    Figures figures;
    const auto add = [](Totals totals, std::uint32_t sid, std::uint64_t count) {
      totals[sid] += count;
      return totals;
    };
    for (const auto& [sid, count] : alerts.compute(Totals(), add))
      figures.emplace_back(text("alerts of rule {}", sid), count);
    return figures;
  });
}

}  // namespace offpath::pool
