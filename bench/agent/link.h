#pragma once

#include <future>
#include <optional>

#include "agent/initiator.h"
#include "agent/target.h"
#include "transport/impaired.h"

namespace offpath::agent {

struct LinkOptions {
  std::string transport;
  /// Its `max_peers` is the number of connections of each thread.
  EndpointOptions endpoint;
  std::size_t threads = 1;
  std::size_t receive_bytes = 0;
  /// Where each thread allocates its queues; empty for anywhere.
  std::vector<int> cpus;
  std::optional<Impairment> impairment;
};

/// One blob per connection, for each thread.
using Handshakes = std::vector<std::vector<Blob>>;

/// This agent's end of the connections to another: a lane per thread. It stays up between points
/// and runs one at a time, in the background. After any call has thrown it is good only to destroy.
class Link {
 public:
  explicit Link(const LinkOptions& options);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] const Capabilities& capabilities() const noexcept;

  Handshakes offer();
  Handshakes accept(const Handshakes& offers);
  void complete(const Handshakes& answers);

  /// The target's side: starts serving, and returns each thread's region descriptor.
  std::vector<Blob> start_serving(const Point& point, const std::vector<int>& cpus);
  [[nodiscard]] bool serves_from_huge_pages() const noexcept;
  /// Throws what a serving thread has thrown, if any has.
  void check_serving();
  /// Takes each thread's count of issued ops, waits for them, and verifies them.
  std::vector<Service> finish_serving(const std::vector<std::uint64_t>& issued);

  /// The initiator's side. `prepare` says whether the buffers are on huge pages.
  bool prepare(const Point& point, const std::vector<int>& cpus,
               const std::vector<Blob>& descriptors);
  /// `Team` says what `held` means. `finish_measuring` releases it.
  void start_measuring(bool held = false);
  Team& team();
  std::vector<Measurement> finish_measuring();

 private:
  void begin_point(const std::vector<int>& cpus);
  void require_one_per_thread(std::size_t count) const;

  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<int> cpus_;
  std::vector<std::unique_ptr<Target>> targets_;
  std::vector<std::unique_ptr<Initiator>> initiators_;
  std::optional<Team> team_;
  // Last, since destroying these waits for the threads that use the rest.
  std::vector<std::future<Service>> serving_;
  std::vector<std::future<Measurement>> measuring_;
};

}  // namespace offpath::agent
