#pragma once

#include "offpath/transport.h"

namespace offpath {

/// A transport, and how to open it.
struct Link {
  std::string transport = "shm";
  EndpointOptions endpoint{};
};

}  // namespace offpath
