#pragma once

namespace offpath::active {

/// Speaks the harness's protocol on stdin and stdout, until stdin closes.
[[noreturn]] void serve_harness();

}  // namespace offpath::active
