#pragma once

#include <atomic>
#include <map>

#include "actor/directory.h"
#include "actor/stream.h"
#include "actor/wiring.h"

namespace offpath::actor {

/// A node's links to other groups, for the network thread.
///
/// A group has one open gate: its SoC's, or without a SoC its host's. So there is one way between
/// any two actors, and a move changes only its ends. Mail for a group goes by the link that this
/// node made if it has that group's address, and else by the one that the group made.
class Gate final : private Stream::Sink {
 public:
  /// Both throw `Error`.
  Gate(Directory& directory, const RuntimeOptions& options, const Wiring& wiring);
  void connect(std::uint16_t group, const std::vector<Address>& addresses);

  [[nodiscard]] const Port* port() const noexcept { return port_ ? &*port_ : nullptr; }
  [[nodiscard]] bool is_settled() const noexcept;
  /// Of a group that `connect` has named and that has no link, if there is one.
  [[nodiscard]] std::optional<std::string> why_unlinked() const;
  /// For any thread: at the last `tend_links` it was open, and had all those links.
  [[nodiscard]] bool is_linked() const noexcept { return is_linked_; }

  /// Closing it ends all links.
  void set_open(bool is_open);
  void set_dialling(bool may_dial) noexcept { may_dial_ = may_dial; }
  void send(const Frame& frame, Bytes body);

  /// Makes links, and sees which groups are backed up: `on_change(group, is_backed_up)`.
  void tend_links(Nanos time, const std::function<void(std::uint16_t, bool)>& on_change);
  /// These say whether they did anything. `take` follows `poll`, and with `may_read` delivers.
  bool flush();
  bool poll();
  bool take(bool may_read, Nanos time, std::size_t core);

 private:
  struct Route {
    FrameQueue queue;
    Port::Call call;
    /// The link that its mail takes.
    std::optional<PeerId> peer;
    bool is_backed_up = false;

    [[nodiscard]] bool is_missing() const noexcept { return !peer && !call.addresses.empty(); }
  };
  struct Line {
    Stream stream;
    /// The group that was called; 0 for a caller.
    std::uint16_t called = 0;
    bool is_known = false;
  };

  void open_port();
  void add_line(PeerId peer, std::uint16_t called);
  void identify(Line& line);
  void close(PeerId peer, std::string_view why);
  template <class Read>
  void reading_from(PeerId peer, Read read);
  void on_frame(const Frame& frame, Bytes body) override;
  void on_bulk(Bytes bytes) override;

  Directory& directory_;
  const RuntimeOptions& options_;
  const Wiring& wiring_;
  std::optional<Port> port_;
  std::map<std::uint16_t, Route> routes_;
  std::map<PeerId, Line> lines_;
  bool is_open_ = false;
  bool may_dial_ = true;
  std::atomic<bool> is_linked_ = false;
  FrameQueue nothing_;
  std::span<const offpath::Message> polled_;
  /// Of the batch that is being read.
  std::uint16_t reading_group_ = 0;
  Nanos time_ = 0;
  std::size_t core_ = 0;
};

}  // namespace offpath::actor
