#include "agent/link.h"

#include <utility>

#include "system/threads.h"

namespace offpath::agent {
namespace {

/// Threads share a point but not its random choices.
Point for_thread(Point point, std::size_t thread) {
  point.seed += 2 * thread;
  return point;
}

}  // namespace

Link::Link(const LinkOptions& options)
    : lanes_(collect(launch(options.threads, options.cpus, [&](std::size_t thread) {
        const EndpointOptions& wanted = options.endpoint;
        std::unique_ptr<Endpoint> endpoint = open_endpoint(options.transport, wanted);
        if (options.impairment) {
          Impairment impairment = *options.impairment;
          impairment.seed += thread;
          endpoint = impair(std::move(endpoint), impairment, wanted.max_peers * wanted.queue_depth);
        }
        return std::make_unique<Lane>(std::move(endpoint), wanted.max_peers, wanted.receive_depth,
                                      options.receive_bytes);
      }))) {
  if (lanes_.empty()) fail("a link needs at least one thread");
}

Link::~Link() {
  for (const auto& target : targets_) target->expect(0);
  if (team_) team_->release();
  serving_.clear();
  measuring_.clear();
  // A device must let go of a failed point's buffers before they are freed.
  for (const auto& lane : lanes_) {
    for (std::size_t peer = 0; peer < lane->connections(); ++peer) {
      lane->endpoint().disconnect(static_cast<PeerId>(peer));
    }
  }
}

const Capabilities& Link::capabilities() const noexcept {
  return lanes_.front()->endpoint().capabilities();
}

Handshakes Link::offer() {
  Handshakes offers;
  for (const auto& lane : lanes_) {
    std::vector<Blob>& blobs = offers.emplace_back(lane->connections());
    for (Blob& blob : blobs) blob = lane->endpoint().offer().blob;
  }
  return offers;
}

Handshakes Link::accept(const Handshakes& offers) {
  require_one_per_thread(offers.size());
  Handshakes answers = offers;
  for (std::size_t thread = 0; thread < lanes_.size(); ++thread) {
    for (Blob& blob : answers[thread]) blob = lanes_[thread]->endpoint().accept(blob).blob;
  }
  return answers;
}

void Link::complete(const Handshakes& answers) {
  require_one_per_thread(answers.size());
  for (std::size_t thread = 0; thread < lanes_.size(); ++thread) {
    PeerId peer = 0;
    for (const Blob& blob : answers[thread]) lanes_[thread]->endpoint().complete(peer++, blob);
  }
}

std::vector<Blob> Link::start_serving(const Point& point, const std::vector<int>& cpus) {
  begin_point(cpus);
  targets_ = collect(launch(lanes_.size(), cpus_, [&](std::size_t thread) {
    return std::make_unique<Target>(*lanes_[thread], for_thread(point, thread));
  }));
  std::vector<Blob> descriptors;
  descriptors.reserve(targets_.size());
  for (const auto& target : targets_) descriptors.push_back(target->descriptor());
  if (targets_.front()->must_poll()) {
    serving_ = launch(lanes_.size(), cpus_,
                      [this](std::size_t thread) { return targets_[thread]->serve(); });
  }
  return descriptors;
}

bool Link::serves_from_huge_pages() const noexcept {
  return !targets_.empty() && targets_.front()->on_huge_pages();
}

void Link::check_serving() {
  for (std::future<Service>& each : serving_) {
    if (each.valid() && each.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      each.get();
    }
  }
}

std::vector<Service> Link::finish_serving(const std::vector<std::uint64_t>& issued) {
  if (targets_.empty()) fail("the link is not serving");
  require_one_per_thread(issued.size());
  for (std::size_t thread = 0; thread < issued.size(); ++thread) {
    targets_[thread]->expect(issued[thread]);
  }
  std::vector<Service> services = collect(std::exchange(serving_, {}));
  for (const auto& target : targets_) target->verify();
  targets_.clear();
  return services;
}

bool Link::prepare(const Point& point, const std::vector<int>& cpus,
                   const std::vector<Blob>& descriptors) {
  begin_point(cpus);
  require_one_per_thread(descriptors.size());
  initiators_ = collect(launch(lanes_.size(), cpus_, [&](std::size_t thread) {
    return std::make_unique<Initiator>(*lanes_[thread], for_thread(point, thread),
                                       descriptors[thread]);
  }));
  return initiators_.front()->on_huge_pages();
}

void Link::start_measuring(bool held) {
  if (initiators_.empty() || !measuring_.empty()) fail("the link has no point prepared");
  team_.emplace(lanes_.size(), held);
  measuring_ = launch(lanes_.size(), cpus_,
                      [this](std::size_t thread) { return initiators_[thread]->run(*team_); });
}

Team& Link::team() {
  if (!team_ || measuring_.empty()) fail("the link is not measuring");
  return *team_;
}

std::vector<Measurement> Link::finish_measuring() {
  team().release();
  std::vector<Measurement> measurements = collect(std::exchange(measuring_, {}));
  initiators_.clear();
  return measurements;
}

void Link::begin_point(const std::vector<int>& cpus) {
  if (!targets_.empty() || !initiators_.empty()) fail("the link is in the middle of a point");
  cpus_ = cpus;
}

void Link::require_one_per_thread(std::size_t count) const {
  if (count != lanes_.size()) fail("expected {} entries, one per thread", lanes_.size());
}

}  // namespace offpath::agent
