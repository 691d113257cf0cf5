/// Non-blocking sockets at numeric addresses. Those for TCP have no Nagle's delay.
#pragma once

#include <poll.h>

#include <string>

#include "system/clock.h"
#include "system/handles.h"

namespace offpath {

/// Port 0 is any that is free. Throws `Error`.
FileDescriptor listen_on(const std::string& host, std::uint16_t port);
FileDescriptor bind_for_datagrams(const std::string& host, std::uint16_t port);
std::uint16_t local_port(const FileDescriptor& socket) noexcept;
/// Empty if nobody is waiting.
FileDescriptor accept_from(const FileDescriptor& listener) noexcept;

/// Connects from `local_host`, if that is not empty. The result is empty, with `errno` set, if the
/// other end cannot be reached; a bad address throws.
FileDescriptor connect_to(const std::string& host, std::uint16_t port,
                          const std::string& local_host, Nanos deadline);

/// The same without waiting. `connecting_error` is `EINPROGRESS` until the outcome is known.
FileDescriptor start_connecting(const std::string& host, std::uint16_t port,
                                const std::string& local_host);
int connecting_error(const FileDescriptor& socket) noexcept;

/// The address from which the routing table would reach `host`; empty if it has no way there.
/// Nothing is sent.
std::string source_address_for(const std::string& host);

/// Throws `Error`.
void require_numeric_address(const std::string& host);
bool is_loopback(const std::string& address) noexcept;

/// False once the deadline has passed.
bool wait_for(std::span<pollfd> sockets, Nanos deadline);

}  // namespace offpath
