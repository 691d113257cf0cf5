/// Makes the socket of a `tcp` connection. A listener exists only between offer and completion,
/// and admits only the caller that knows the offer's secret.
#pragma once

#include <string>

#include "system/handles.h"
#include "transport/tcp/wire.h"

namespace offpath::tcp {

class Listener {
 public:
  /// Listens on `host`, or on loopback if that is empty.
  explicit Listener(const std::string& host);

  [[nodiscard]] Address address() const noexcept { return address_; }

  /// The socket on which the secret arrived. Every other caller is dropped.
  FileDescriptor admit();

 private:
  FileDescriptor socket_;
  Address address_{};
};

/// Connects from `local_host`, if that is not empty, and presents the secret.
FileDescriptor dial(const Address& address, const std::string& local_host);

}  // namespace offpath::tcp
