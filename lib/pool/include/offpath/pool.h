/// Packet pipelines, written as if for one large NIC, that a pool of them runs. See docs/pool.md.
///
/// Every core that runs a part of a pipeline builds its own `Pipeline`, by the same function and
/// from the same settings. So what a stage's lambda captures is that core's alone, and only flow
/// states, `Table`s and the packet itself are seen elsewhere. A stage that throws ends the run.
#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <utility>

#include "offpath/flow.h"
#include "offpath/rendezvous.h"

namespace offpath::pool {

using Bytes = std::span<const std::byte>;
using packet::Flaw;
using packet::Flow;

/// A longer frame is dropped as `too_long`.
inline constexpr std::size_t kMaxFrameBytes = 9216;
/// Over the whole pipeline.
inline constexpr std::size_t kMaxGrowthBytes = 256;
inline constexpr std::size_t kMaxKeyBytes = 16;
inline constexpr std::size_t kMaxValueBytes = 64;

/// Every packet is counted once, by the reason for its end. `Pipeline::reason` makes more.
enum class Reason : std::uint8_t {
  passed,
  truncated,
  not_ipv4,
  malformed,
  fragment,
  too_long,
  table_full,
  /// It was on its way to or from a node that was lost.
  lost,
  /// The output did not take it.
  unsent,
};

inline Reason reason_for(Flaw flaw) noexcept { return static_cast<Reason>(flaw); }

/// What travels with a packet from stage to stage.
struct Notes {
  /// Since 1970: when it came, or its time in the capture.
  std::int64_t time_ns = 0;
  /// From 1, in the order of arrival. None is used twice in a run, whichever nodes fail.
  std::uint64_t number = 0;
  /// The stages' own.
  std::uint64_t note = 0;
  /// All zeros if it has a flaw.
  Flow flow{};
  /// Of its flow, this one included: see `Pipeline::extract_flows`.
  std::uint32_t window_packets = 0;
  std::uint32_t window_bytes = 0;
};

/// An Ethernet frame, with up to two VLAN tags. It is valid during a stage's call.
class Packet : public Notes {
 public:
  [[nodiscard]] Bytes frame() const noexcept { return {data_, shape_.size}; }
  [[nodiscard]] Flaw flaw() const noexcept { return shape_.flaw; }
  /// Without a flaw: where the IP header and what it carries begin, and what follows the TCP or
  /// UDP header, or else the IP header.
  [[nodiscard]] std::size_t network_offset() const noexcept { return shape_.network; }
  [[nodiscard]] std::size_t transport_offset() const noexcept { return shape_.transport; }
  [[nodiscard]] Bytes payload() const noexcept {
    return {data_ + shape_.payload, shape_.payload_size};
  }

  /// The frame, to be changed. After changing its headers or its size, call `parse`.
  std::span<std::byte> edit() noexcept {
    shape_.is_edited = 1;
    return {data_, shape_.size};
  }
  /// New bytes are zeros. False if it would grow by too much.
  [[nodiscard]] bool resize(std::size_t size) noexcept;
  /// Reads `flow`, the flaw and the offsets from the frame.
  void parse() noexcept;

  /// Each spares it the later stages. With `pass`, it still goes out.
  void drop(Reason why) noexcept { end(Fate::dropped, why); }
  void pass(Reason why) noexcept { end(Fate::out, why); }

 private:
  friend struct Backstage;

  enum class Fate : std::uint8_t { onward, out, dropped };
  struct Shape {
    std::uint16_t size = 0;
    std::uint16_t room = 0;
    std::uint16_t network = 0;
    std::uint16_t transport = 0;
    std::uint16_t payload = 0;
    std::uint16_t payload_size = 0;
    Flaw flaw = Flaw::none;
    Fate fate = Fate::onward;
    Reason reason = Reason::passed;
    std::uint8_t is_edited = 0;
  };

  void end(Fate fate, Reason why) noexcept {
    shape_.fate = fate;
    shape_.reason = why;
  }

  Shape shape_{};
  std::byte* data_ = nullptr;
};

/// A TCP connection that has not yet been given a server. If a stage makes neither call, it is
/// asked again when more has come.
class Connection {
 public:
  explicit Connection(Packet& packet) noexcept : packet_(packet) {}

  [[nodiscard]] const Flow& flow() const noexcept { return packet_.flow; }
  /// All that the client has sent, up to `kMaxFrameBytes`.
  [[nodiscard]] std::string_view received() const noexcept;

  /// From now on all its bytes go to that IPv4 server and back, those received first.
  void forward(const Address& server, Reason why = Reason::passed);
  /// Sends up to `kMaxGrowthBytes`, and closes. Both throw `Error`.
  void answer(std::string_view text, Reason why);

 private:
  Packet& packet_;
};

enum class Access : std::uint8_t {
  /// Each core writes entries of its own, and reads everyone's. So counts are added up at reading.
  own_writes,
  /// All write the same entries. Of two writes at about the same time, one wins everywhere.
  full,
};

/// What the tables share. Programs have no use for it.
class AnyTable {
 public:
  using Key = std::array<std::byte, kMaxKeyBytes>;

  AnyTable(class Store& store, std::uint8_t id) noexcept : store_(&store), id_(id) {}

  [[nodiscard]] void* add(const Key& key) const noexcept;
  [[nodiscard]] void* of_flow(const Packet& packet) const noexcept;
  [[nodiscard]] const void* get(const Key& key) const noexcept;
  void remove(const Key& key) const noexcept;
  void traverse(const std::function<void(const Key&, const void*)>& visit) const;

 private:
  Store* store_;
  std::uint8_t id_;
};

template <class T>
concept Storable = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                   sizeof(T) <= kMaxValueBytes && alignof(T) <= 8;

/// State that all stages of a pipeline share. No call waits: a core sees its own writes at once,
/// and the others' within about 50 ms. Copies name the same table.
template <class Key, Storable Value>
class Table {
  static_assert(sizeof(Key) <= kMaxKeyBytes && std::has_unique_object_representations_v<Key>,
                "a key has at most 16 bytes, and no padding");

 public:
  explicit Table(AnyTable table) noexcept : table_(table) {}

  /// The entry, to be changed before the stage returns. A new one is all zeros. Null if there is
  /// no room.
  [[nodiscard]] Value* add(const Key& key) const noexcept {
    return static_cast<Value*>(table_.add(padded(key)));
  }
  [[nodiscard]] bool set(const Key& key, const Value& value) const noexcept {
    Value* entry = add(key);
    if (entry != nullptr) *entry = value;
    return entry != nullptr;
  }
  void remove(const Key& key) const noexcept { table_.remove(padded(key)); }
  /// With `own_writes`: this core's entry, or else another's.
  [[nodiscard]] const Value* get(const Key& key) const noexcept {
    return static_cast<const Value*>(table_.get(padded(key)));
  }

  /// Calls `visit(key, value)` for every entry: with `own_writes`, for each core's. It goes
  /// through all of the pipeline's state, so it is for reports rather than for each packet.
  template <class Visit>
  void traverse(Visit visit) const {
    table_.traverse([&](const AnyTable::Key& bytes, const void* value) {
      Key key{};
      std::memcpy(static_cast<void*>(&key), bytes.data(), sizeof key);
      visit(key, *static_cast<const Value*>(value));
    });
  }
  /// The same with `result = fold(result, key, value)`.
  template <class Result, class Fold>
  [[nodiscard]] Result compute(Result result, Fold fold) const {
    traverse(
        [&](const Key& key, const Value& value) { result = fold(std::move(result), key, value); });
    return result;
  }

 private:
  static AnyTable::Key padded(const Key& key) noexcept {
    AnyTable::Key bytes{};
    std::memcpy(bytes.data(), &key, sizeof key);
    return bytes;
  }

  AnyTable table_;
};

/// Work for a card's accelerator or, on a node that has none, for the CPU.
struct Offload {
  /// What comes out: a CRC-32; a SHA-256; AES-GCM's ciphertext and tag, and the reverse; raw
  /// DEFLATE, and the reverse; the places in `patterns` of those that match, 4 bytes each.
  enum class Op : std::uint8_t { checksum, hash, encrypt, decrypt, deflate, inflate, regex };

  Op op = Op::checksum;
  /// AES-GCM: 16 or 32 bytes, and the size of every job's `associated`.
  std::vector<std::byte> key{};
  std::size_t associated_bytes = 0;
  /// In Hyperscan's subset of PCRE.
  std::vector<std::string> patterns{};
};

/// Both spans must lie in the packet.
struct Job {
  Bytes input{};
  std::array<std::byte, 12> nonce{};
  Bytes associated{};
};

/// What becomes of a packet whose flow finds no room. Either way it counts as `table_full`.
enum class WhenFull : std::uint8_t { drop, pass };

using Figures = std::vector<std::pair<std::string, std::uint64_t>>;

/// Stages run in the order in which they are added, up to 16, and each has a name of its own.
/// Packets leave in the order in which they came. All calls throw `Error`.
class Pipeline {
 public:
  explicit Pipeline(class Blueprint& blueprint) noexcept : blueprint_(blueprint) {}

  /// From `offpath pool submit --set`. One that is given and never asked for is an error.
  [[nodiscard]] std::string setting(const std::string& name,
                                    const std::optional<std::string>& usual = {});
  /// Random, and the same on all cores of one run. With a packet's `number`, it makes a nonce.
  [[nodiscard]] std::uint64_t salt() const noexcept;
  Reason reason(const std::string& name);
  /// Shown to whoever submits it.
  void warn(std::string text);

  /// `change(packet)`. A heavy flow is spread over the stage's replicas.
  template <class Change>
  void transform(const std::string& name, Change change) {
    add_stage(name, false, each_by(std::move(change)));
  }
  /// Drops those for which `keeps(packet)` is false.
  template <class Keeps>
  void filter(const std::string& name, Reason why, Keeps keeps) {
    transform(name, [why, keeps = std::move(keeps)](Packet& packet) mutable {
      if (!keeps(std::as_const(packet))) packet.drop(why);
    });
  }

  /// `change(packet, state)`, where each `flow` has a `State`, which starts as zeros. One core has
  /// a flow at a time, and gets its packets in order. The result is for `report` to traverse.
  template <Storable State, class Change>
  Table<Flow, State> transform_flows(const std::string& name, Change change,
                                     WhenFull when_full = WhenFull::drop) {
    const AnyTable flows = add_table(std::nullopt);
    add_stage(name, true,
              each_by([flows, when_full, change = std::move(change)](Packet& packet) mutable {
                void* state = flows.of_flow(packet);
                if (state != nullptr) return void(change(packet, *static_cast<State*>(state)));
                when_full == WhenFull::drop ? packet.drop(Reason::table_full)
                                            : packet.pass(Reason::table_full);
              }));
    return Table<Flow, State>(flows);
  }
  template <Storable State, class Keeps>
  Table<Flow, State> filter_flows(const std::string& name, Reason why, Keeps keeps) {
    return transform_flows<State>(
        name, [why, keeps = std::move(keeps)](Packet& packet, State& state) mutable {
          if (!keeps(std::as_const(packet), state)) packet.drop(why);
        });
  }

  /// Two stages. The first sets each packet's `flow` to `flow_of(packet)`, such as its source
  /// alone. The second counts that flow over a `window` that moves by `slide`, of 1 to 7 slides.
  void extract_flows(const std::string& name, std::chrono::nanoseconds window,
                     std::chrono::nanoseconds slide, std::function<Flow(const Packet&)> flow_of);

  /// A packet with an empty `input` is left as it is. `finish` gets nothing if the job has failed.
  void accelerate(const std::string& name, Offload offload,
                  std::function<Job(const Packet&)> prepare,
                  std::function<void(Packet&, std::optional<Bytes>)> finish);

  /// The only stage of a pipeline whose input is a listening socket.
  void on_socket(const std::string& name, std::function<void(Connection&)> decide);

  template <class Key, class Value>
  Table<Key, Value> table(Access access) {
    return Table<Key, Value>(add_table(access));
  }
  /// Room for so many flow states and entries in all, 65,536 without this. A flow that has been
  /// `idle` for so long by its packets' times, or for 500 s, starts anew.
  void limit_state(std::size_t entries, std::chrono::nanoseconds idle);

  /// For `offpath pool status`. It runs on the gateway, between packets, and must only read.
  void report(std::function<Figures()> figures);

 private:
  using Work = std::function<void(std::span<Packet* const>)>;

  template <class Change>
  static Work each_by(Change change) {
    return [change = std::move(change)](std::span<Packet* const> packets) mutable {
      for (Packet* packet : packets) change(*packet);
    };
  }
  void add_stage(const std::string& name, bool keeps_flows, Work work);
  AnyTable add_table(std::optional<Access> access);

  Blueprint& blueprint_;
};

/// By name, the functions that build a program's pipelines.
using Catalogue = std::map<std::string, std::function<void(Pipeline&)>>;

/// All of a `main`, for a program that `offpath pool up --program` starts on each node.
int serve(int count, char** arguments, const Catalogue& catalogue);

}  // namespace offpath::pool
