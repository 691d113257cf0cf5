#pragma once

#include "offpath/transport.h"

namespace offpath {

/// An endpoint that changes how another posts and polls, and leaves the rest to it.
class Decorator : public Endpoint {
 public:
  explicit Decorator(std::unique_ptr<Endpoint> inner)
      : inner_(std::move(inner)), can_(inner_->capabilities()) {}

  [[nodiscard]] const Capabilities& capabilities() const noexcept override { return can_; }
  Handshake offer() override { return inner_->offer(); }
  Handshake accept(std::span<const std::byte> offer) override { return inner_->accept(offer); }
  void complete(PeerId peer, std::span<const std::byte> answer) override {
    inner_->complete(peer, answer);
  }
  void disconnect(PeerId peer) noexcept override { inner_->disconnect(peer); }
  Region register_region(std::span<std::byte> memory, Access access) override {
    return inner_->register_region(memory, access);
  }
  void deregister_region(const Region& region) noexcept override {
    inner_->deregister_region(region);
  }
  RemoteRegion import_region(PeerId peer, std::span<const std::byte> descriptor) override {
    return inner_->import_region(peer, descriptor);
  }
  void forget_region(PeerId peer, const RemoteRegion& region) noexcept override {
    inner_->forget_region(peer, region);
  }
  std::size_t post_receives(std::span<const Receive> receives) noexcept override {
    return inner_->post_receives(receives);
  }

 protected:
  std::unique_ptr<Endpoint> inner_;
  Capabilities can_;
};

}  // namespace offpath
