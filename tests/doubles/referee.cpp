#include "doubles/referee.h"

#include <cstdlib>
#include <iostream>
#include <utility>

namespace offpath::doubles {
namespace {

struct Referee {
  std::recursive_mutex mutex;
  Faults faults;
  SeededRandom random{faults.seed};
  bool collecting = false;
  std::vector<std::string> broken_rules;
  int live_objects = 0;

  Referee() {
    if (const std::string share = variable("DOUBLE_OP_FAILURES"); !share.empty()) {
      faults.op_failures = std::stod(share);
    }
  }
};

Referee& referee() {
  static Referee one;
  return one;
}

thread_local int call_depth = 0;

}  // namespace

Call::Call() {
  ++call_depth;
  referee().mutex.lock();
}

Call::~Call() {
  referee().mutex.unlock();
  --call_depth;
}

bool Call::under_way() noexcept { return call_depth > 0; }

void set_faults(const Faults& faults) {
  const Call call;
  referee().faults = faults;
  referee().random = SeededRandom(faults.seed);
}

SeededRandom& chance() { return referee().random; }
bool op_fails() { return chance().fraction() < referee().faults.op_failures; }
bool call_fails() { return chance().fraction() < referee().faults.call_failures; }

void broken(const std::string& rule) {
  if (!referee().collecting) {
    std::cerr << "broken rule: " << rule << '\n';
    std::abort();
  }
  referee().broken_rules.push_back(rule);
}

std::vector<std::string> take_broken_rules() {
  const Call call;
  referee().collecting = true;
  return std::exchange(referee().broken_rules, {});
}

int& live_objects() { return referee().live_objects; }

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

}  // namespace offpath::doubles
