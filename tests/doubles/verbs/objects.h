#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <map>
#include <optional>

#include "doubles/verbs/cards.h"

namespace offpath::doubles::verbs {

struct Device : ibv_device {
  Card card;
  std::vector<ibv_gid_entry> gids;
  int queue_pairs = 0;

  [[nodiscard]] bool ethernet() const { return !card.address.empty(); }
};

/// It may not be destroyed while it has users.
struct Parent : Counted {
  int users = 0;
};

struct Context : ibv_context, Parent {};
struct Domain : ibv_pd, Parent {};

struct Memory : ibv_mr, Counted {
  unsigned access = 0;
};

struct Route : ibv_ah, Counted {
  ibv_ah_attr to{};
};

struct CompletionQueue : ibv_cq, Parent {
  struct Entry {
    ibv_wc completion;
    /// Polling it frees its queue's send slots up to this count; 0 for a receive.
    std::uint64_t frees;
  };
  std::deque<Entry> entries;
  bool overrun = false;
};

struct ReceiveQueue : ibv_srq, Parent {
  struct Request {
    std::uint64_t id;
    std::vector<ibv_sge> segments;
  };
  ibv_srq_attr limits{};
  std::deque<Request> posted;
  /// A slot is held until its completion is polled.
  std::size_t slots_used = 0;
};

struct SendRequest {
  ibv_send_wr request;
  std::vector<ibv_sge> segments;
  /// Taken at the post. All other data is fetched as late as a device might.
  std::optional<std::vector<std::byte>> inlined;
  std::uint64_t number;
  /// Set if it has taken effect ahead of its turn.
  std::optional<ibv_wc_status> outcome;
};

struct QueuePair : ibv_qp, Counted {
  ibv_qp_cap limits{};
  ibv_qp_attr attributes{};
  bool signals_all = false;
  std::deque<SendRequest> waiting;
  std::uint64_t posted = 0;
  std::uint64_t freed = 0;
};

struct Fabric {
  std::deque<Device> devices;
  std::map<std::uint32_t, QueuePair*> queue_pairs;
  /// By local key. A remote key differs from it, so that one cannot stand in for the other.
  std::map<std::uint32_t, Memory*> memory;
  std::uint32_t next_number = 0x100;
  std::size_t locked_bytes = 0;
};

inline constexpr std::uint32_t kRemoteKeyBit = 1U << 30U;

Fabric& fabric();

template <class Object>
Device& device_of(const Object* object) {
  return *static_cast<Device*>(object->context->device);
}

constexpr int bytes_of(ibv_mtu mtu) { return 128 << mtu; }

/// Breaks a rule if it is not.
bool is_routable(const Device& from, const ibv_ah_attr& route);

int post_send(ibv_qp* pair, ibv_send_wr* first, ibv_send_wr** refused);
int post_receive(ibv_srq* queue, ibv_recv_wr* first, ibv_recv_wr** refused);
int poll(ibv_cq* queue, int most, ibv_wc* out);

/// Carries out a request at its destination. Empty if it must wait for a receive.
std::optional<ibv_wc_status> deliver(QueuePair& from, const SendRequest& send);
void report(ibv_cq* queue, ibv_wc completion, std::uint64_t frees);

}  // namespace offpath::doubles::verbs
