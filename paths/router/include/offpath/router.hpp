/// `offpath/router.h` for C++17: the same calls, with ownership and exceptions.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "offpath/router.h"

namespace offpath {

class PlanError : public std::runtime_error {
 public:
  explicit PlanError(const offpath_error& error) : runtime_error(error.message) {}
};

class Plan {
 public:
  /// Both throw `PlanError`.
  static Plan load(const std::string& file, unsigned flags = 0) {
    offpath_error error;
    return {offpath_plan_load(file.c_str(), flags, &error), error};
  }
  static Plan parse(std::string_view json, unsigned flags = 0) {
    offpath_error error;
    return {offpath_plan_parse(json.data(), json.size(), flags, &error), error};
  }

  [[nodiscard]] const offpath_plan* get() const noexcept { return plan_.get(); }
  [[nodiscard]] std::string_view notice() const noexcept { return offpath_plan_notice(get()); }

  /// None if the plan has no such class.
  [[nodiscard]] std::vector<offpath_alternative> alternatives(const std::string& name) const {
    std::vector<offpath_alternative> found;
    for (offpath_alternative next{};
         offpath_plan_alternative(get(), name.c_str(), found.size(), &next);) {
      found.push_back(next);
    }
    return found;
  }

 private:
  Plan(offpath_plan* plan, const offpath_error& error) : plan_(plan, offpath_plan_free) {
    if (plan == nullptr) throw PlanError(error);
  }

  std::shared_ptr<offpath_plan> plan_;
};

class Router {
 public:
  struct Class {
    const char* name;
    std::vector<const char*> alternatives;
  };

  struct Steps {
    const offpath_step* first;
    std::size_t count;
    [[nodiscard]] const offpath_step* begin() const noexcept { return first; }
    [[nodiscard]] const offpath_step* end() const noexcept { return first + count; }
  };

  /// Throws `PlanError`.
  Router(const Plan& plan, const std::vector<Class>& classes,
         const offpath_router_options& options = {}) {
    std::vector<offpath_class> plain;
    plain.reserve(classes.size());
    for (const Class& each : classes) {
      plain.push_back({each.name, each.alternatives.data(), each.alternatives.size()});
    }
    offpath_error error;
    router_.reset(offpath_router_new(plan.get(), plain.data(), plain.size(), &options, &error));
    if (!router_) throw PlanError(error);
  }

  /// Throws `PlanError`, and then keeps its plan.
  void swap_in(const Plan& plan) {
    offpath_error error;
    if (!offpath_router_swap(router_.get(), plan.get(), &error)) throw PlanError(error);
  }

  offpath_choice route(std::uint32_t request_class, std::int64_t now_ns,
                       std::uint64_t open = OFFPATH_ALL_OPEN) noexcept {
    return offpath_route(router_.get(), request_class, open, now_ns);
  }

  [[nodiscard]] Steps steps(offpath_choice choice) const noexcept {
    Steps found{};
    found.first = offpath_steps(router_.get(), choice, &found.count);
    return found;
  }

  void report(offpath_choice choice, bool served, std::int64_t now_ns) noexcept {
    offpath_report(router_.get(), choice, served, now_ns);
  }

  [[nodiscard]] offpath_counters counters(std::uint32_t request_class,
                                          std::uint32_t alternative) const noexcept {
    return offpath_router_counters(router_.get(), request_class, alternative);
  }

 private:
  struct Free {
    void operator()(offpath_router* router) const noexcept { offpath_router_free(router); }
  };
  std::unique_ptr<offpath_router, Free> router_;
};

}  // namespace offpath
