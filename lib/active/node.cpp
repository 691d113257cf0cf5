#include <thread>

#include "active/station.h"

namespace offpath::active {

const char* describe(Outcome outcome) noexcept {
  static constexpr std::array kPhrases{"ok",
                                       "there is no such function",
                                       "the function may not do that to that region",
                                       "the region has no such bytes",
                                       "the function has used up its steps",
                                       "the function has a fault",
                                       "the message does not suit the function",
                                       "a node cannot be reached",
                                       "the server has no room"};
  return kPhrases[std::min(static_cast<std::size_t>(outcome), kPhrases.size() - 1)];
}

Node::Node(const NodeOptions& options, const Registry& registry)
    : Node(std::make_unique<Station>(options, registry.shelf_, Wiring{})) {}

Node::Node(std::unique_ptr<Station> station) noexcept : station_(std::move(station)) {}

Node::~Node() = default;

std::uint16_t Node::port() const noexcept { return station_->port().number(); }

std::uint16_t Node::udp_port() const noexcept { return station_->udp_port(); }

void Node::connect() {
  for (const Nanos end = deadline_after(station_->options().patience.count());
       !problem().empty();) {
    if (now() > end) throw Error(problem());
    poll();
    if (!station_->was_busy()) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

bool Node::can_run_on(Place place) const noexcept { return station_->can_run_on(place); }

std::string Node::problem() const { return station_->problem(); }

Place Node::place_for(std::size_t flow) const noexcept {
  return station_->steering().place_for(flow);
}

bool Node::call(Place place, FunctionId function, std::span<const std::byte> bytes,
                std::uint64_t tag) {
  return station_->call(place, function, bytes, tag);
}

std::span<const Result> Node::poll() { return station_->poll(); }

}  // namespace offpath::active
