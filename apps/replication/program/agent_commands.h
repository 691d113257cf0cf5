#pragma once

namespace offpath::replication {

/// `offpath-replication agent`: carries out the harness's requests, which docs/extending.md lists.
[[noreturn]] void serve_harness();

}  // namespace offpath::replication
