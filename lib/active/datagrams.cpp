#include "active/datagrams.h"

#include "system/sockets.h"

namespace offpath::active {
namespace {

/// One that is cut off there is still too long for any function.
constexpr std::size_t kDatagramBytes = 8 + kMaxMessageBytes;
/// For what comes while the thread is kept off its core. The kernel may grant less.
constexpr int kSocketBytes = 4 << 20;

}  // namespace

Datagrams::Datagrams(const Address& address)
    : socket_(bind_for_datagrams(address.address, address.port)),
      buffers_(kBatch * kDatagramBytes) {
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &kSocketBytes, sizeof kSocketBytes);
}

std::uint16_t Datagrams::port() const noexcept { return local_port(socket_); }

std::span<const Datagrams::Arrival> Datagrams::receive(bool& is_drained) noexcept {
  std::array<iovec, kBatch> parts{};
  std::array<mmsghdr, kBatch> headers{};
  for (std::size_t i = 0; i < kBatch; ++i) {
    parts[i] = {&buffers_[i * kDatagramBytes], kDatagramBytes};
    headers[i].msg_hdr = {
        &arrivals_[i].from.address, sizeof(sockaddr_in6), &parts[i], 1, nullptr, 0, 0};
  }
  const std::size_t count =
      std::max(recvmmsg(socket_.get(), headers.data(), kBatch, 0, nullptr), 0);
  is_drained = count < kBatch;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Bytes bytes(&buffers_[i * kDatagramBytes], headers[i].msg_len);
    const std::optional<std::uint64_t> tag = take<std::uint64_t>(bytes);
    if (tag)
      arrivals_[kept++] = {
          {arrivals_[i].from.address, headers[i].msg_hdr.msg_namelen}, *tag, bytes};
  }
  return std::span(arrivals_).first(kept);
}

void Datagrams::send(const Sender& to, std::uint64_t tag, Bytes message) noexcept {
  Sender copy = to;
  std::array parts{iovec{&tag, sizeof tag},
                   iovec{const_cast<std::byte*>(message.data()), message.size()}};
  const msghdr header{&copy.address, to.length, parts.data(), parts.size(), nullptr, 0, 0};
  sendmsg(socket_.get(), &header, 0);
}

}  // namespace offpath::active
