#pragma once

namespace offpath::actor {

/// Takes the orders of `offpath app` on stdin. A process is one node of one application.
[[noreturn]] void serve_harness();

}  // namespace offpath::actor
