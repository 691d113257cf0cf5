#pragma once

#include <future>

#include "channel/port.h"
#include "pool/wire.h"

namespace offpath::pool {

/// A core's end of running one stage for a gateway. It lasts as long as their connection.
class Replica {
 public:
  Replica(const Workshop& workshop, Channel& channel, PeerId gateway)
      : workshop_(workshop), channel_(channel), gateway_(gateway) {}

  [[nodiscard]] PeerId gateway() const noexcept { return gateway_; }
  /// Whether ending it now would wait.
  [[nodiscard]] bool is_building() const;

  void take_request(const Message& request);
  /// Answers the last `open`, once the stage is built.
  void tend();

 private:
  void carry_out(const Message& request, Bytes body);
  void open(const Message& request, const Header& header, Bytes body);
  Bytes sync(const Header& header, Bytes body);

  const Workshop& workshop_;
  Channel& channel_;
  PeerId gateway_;
  std::uint32_t next_sequence_ = 0;
  /// A channel may let a request overtake another. By `sequence`: its tag and its bytes.
  std::map<std::uint32_t, std::pair<std::uint64_t, std::string>> early_;

  std::string assignment_;
  std::size_t stage_ = 0;
  /// Building may take seconds, in which the gateway must go on hearing from this core.
  std::future<std::unique_ptr<Blueprint>> building_;
  Message last_open_{};
  std::unique_ptr<Blueprint> blueprint_;

  Burst burst_;
  Draft draft_;
  std::vector<Change> changes_;
};

void refuse(Channel& channel, const Message& request, std::string_view why);

}  // namespace offpath::pool
