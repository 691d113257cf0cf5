/// What the doubles of libibverbs and DOCA share: a record of broken rules, and seeded faults.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "system/random.h"

namespace offpath::doubles {

struct Faults {
  std::uint64_t seed = 1;
  /// The share of work requests and tasks that fail in the device.
  double op_failures = 0;
  /// The share of calls that fail.
  double call_failures = 0;
};

/// Held during every call into a double. It is recursive, since DOCA calls back.
class Call {
 public:
  Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Whether this thread is inside a double, whose allocations are not the transport's.
  static bool under_way() noexcept;
};

void set_faults(const Faults& faults);
SeededRandom& chance();
bool op_fails();
bool call_fails();

/// Notes what correct code never does. That ends the process, unless a test collects them.
void broken(const std::string& rule);

template <class Result>
Result broken(const std::string& rule, Result result) {
  broken(rule);
  return result;
}

/// Starts collecting, and returns the rules broken since the last call.
std::vector<std::string> take_broken_rules();

/// Objects that the vendor's library has handed out and not had back.
int& live_objects();

/// Counts itself in `live_objects`.
struct Counted {
  Counted() { ++live_objects(); }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --live_objects(); }
};

/// Empty if it is not set. It configures the doubles inside an agent.
std::string variable(const char* name);

}  // namespace offpath::doubles
