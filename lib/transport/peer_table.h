#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "offpath/transport.h"
#include "system/failure.h"

namespace offpath {

enum class PeerState : std::uint8_t {
  free,
  offered,
  connected,
  /// Its `Event::disconnect` has not been polled yet.
  closed,
};

/// An endpoint's connections by id. A connection is destroyed only when its id is taken again, so
/// that the data path never frees memory.
template <class Connection>
class PeerTable {
 public:
  explicit PeerTable(std::size_t max_peers) : slots_(max_peers) { connected_.reserve(max_peers); }

  [[nodiscard]] PeerId next_id() const {
    const auto slot = std::find_if(slots_.begin(), slots_.end(),
                                   [](const Slot& each) { return each.state == PeerState::free; });
    if (slot == slots_.end()) {
      fail("the endpoint already has {} peers. Raise max_peers.", slots_.size());
    }
    return static_cast<PeerId>(slot - slots_.begin());
  }

  void add(PeerId peer, std::unique_ptr<Connection> connection) noexcept {
    slots_[peer] = {PeerState::offered, std::move(connection)};
  }

  void mark_connected(PeerId peer) noexcept {
    slots_[peer].state = PeerState::connected;
    connected_.push_back(peer);
  }

  /// The connection, unless it was closed before.
  Connection* mark_closed(PeerId peer) noexcept {
    if (find(peer, PeerState::offered) == nullptr && find(peer) == nullptr) return nullptr;
    slots_[peer].state = PeerState::closed;
    std::erase(connected_, peer);
    return slots_[peer].connection.get();
  }

  void mark_free(PeerId peer) noexcept { slots_[peer].state = PeerState::free; }

  [[nodiscard]] Connection* find(PeerId peer,
                                 PeerState state = PeerState::connected) const noexcept {
    return peer < slots_.size() && slots_[peer].state == state ? slots_[peer].connection.get()
                                                               : nullptr;
  }

  [[nodiscard]] Connection& require(PeerId peer, PeerState state) const {
    Connection* connection = find(peer, state);
    if (connection == nullptr) {
      fail("peer {} is not {}", peer, state == PeerState::offered ? "an open offer" : "connected");
    }
    return *connection;
  }

  /// In any state; null if the id was never used.
  [[nodiscard]] Connection* at(PeerId peer) const noexcept { return slots_[peer].connection.get(); }

  [[nodiscard]] std::span<const PeerId> connected() const noexcept { return connected_; }

  /// Calls `visit(id, connection)`, which may close that one connection. Each call starts one
  /// further on, so that no peer is always first to scarce receive buffers.
  template <class Visit>
  void for_each_connected(Visit&& visit) noexcept {
    if (connected_.size() > 1) {
      std::rotate(connected_.begin(), connected_.begin() + 1, connected_.end());
    }
    for (std::size_t i = connected_.size(); i-- > 0;) {
      const PeerId peer = connected_[i];
      visit(peer, *slots_[peer].connection);
    }
  }

 private:
  struct Slot {
    PeerState state = PeerState::free;
    std::unique_ptr<Connection> connection;
  };

  std::vector<Slot> slots_;
  std::vector<PeerId> connected_;
};

}  // namespace offpath
