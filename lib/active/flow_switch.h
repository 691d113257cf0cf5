#pragma once

#include <netinet/in.h>

#include "active/steering.h"
#include "system/handles.h"

namespace offpath::active {

/// Keeps a rule in a switch for each flow of datagrams that the SoC is to get, by OpenFlow 1.0.
/// Other flows reach the host as they did before. The rules expire, so a SoC that dies gives all
/// its flows back.
class FlowSwitch {
 public:
  /// `own` is the SoC's address for datagrams. Throws `Error`.
  FlowSwitch(const SwitchOptions& options, const Address& own);
  FlowSwitch(const FlowSwitch&) = delete;
  FlowSwitch& operator=(const FlowSwitch&) = delete;
  ~FlowSwitch();

  /// Once a window. It never blocks, and connects anew when it must.
  void follow(const Steering& steering, Nanos time);
  [[nodiscard]] const std::string& problem() const noexcept { return problem_; }

 private:
  void connect();
  void listen();
  void send(const Blob& message);
  void set_rule(std::size_t flow, bool is_wanted);
  void set_rule_for_replies();

  SwitchOptions options_;
  in_addr service_{};
  in_addr own_{};
  std::uint16_t own_port_;
  std::array<std::uint8_t, 6> mac_{};
  FileDescriptor socket_;
  Blob received_;
  std::array<bool, kFlows> has_rule_{};
  Nanos next_renewal_ = 0;
  std::string problem_;
};

}  // namespace offpath::active
