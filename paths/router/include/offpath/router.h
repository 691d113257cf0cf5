/// Follows a plan: says which alternative each request takes, and with what parameters.
///
/// A router owns no thread, socket or clock. The caller asks with `offpath_route`, serves the
/// request by its own means, and tells how that went with `offpath_report`. Times are nanoseconds
/// on any one clock that does not go back.
#pragma once

// NOLINTBEGIN(modernize-use-using): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if __has_attribute(noplt)
#define OFFPATH_API __attribute__((visibility("default"), noplt))
#else
#define OFFPATH_API __attribute__((visibility("default")))
#endif

/// Of one class of request.
#define OFFPATH_MAX_ALTERNATIVES 64
#define OFFPATH_ALL_OPEN UINT64_MAX
#define OFFPATH_NONE (-1)

/// A call that fails returns null or false, and explains itself here unless it was given null.
typedef struct offpath_error {
  char message[512];
} offpath_error;

/// A loaded plan. It never changes, so any thread may use it.
typedef struct offpath_plan offpath_plan;

/// Loading a plan that no SmartNIC stands behind prints its notice on stderr. This flag is for a
/// caller that shows `offpath_plan_notice` itself.
#define OFFPATH_CALLER_SHOWS_NOTICE 1U

/// Both refuse a plan that is cut off, invalid, newer than this library or over 64 MiB.
OFFPATH_API offpath_plan* offpath_plan_load(const char* file, unsigned flags, offpath_error* error);
OFFPATH_API offpath_plan* offpath_plan_parse(const char* json, size_t length, unsigned flags,
                                             offpath_error* error);
/// Routers keep what they need, so a plan may be freed before them. Null is allowed.
OFFPATH_API void offpath_plan_free(offpath_plan* plan);

/// What carried the figures behind the plan, as a sentence.
OFFPATH_API const char* offpath_plan_notice(const offpath_plan* plan);
OFFPATH_API bool offpath_plan_is_from_smartnic(const offpath_plan* plan);

/// How to issue one kind of op. A number is 0 where the plan has no advice.
typedef struct offpath_step {
  const char* path;
  const char* op;
  const char* transport;
  /// The step's size; from `offpath_plan_advice`, the largest that the advice was measured at.
  uint64_t size_bytes;
  /// Cut a larger read or write into pieces of this size.
  uint64_t segment_bytes;
  /// Keep this path, op and transport under this much payload, over all threads.
  double budget_bytes_per_s;
  uint32_t batch;
  uint32_t depth;
  uint32_t inline_bytes;
} offpath_step;

typedef enum offpath_objective { OFFPATH_THROUGHPUT, OFFPATH_LATENCY } offpath_objective;

/// For a transfer outside any workload. A size between two ranges gets the upper one's advice, and
/// one beyond all the last's. Null if that path and op were not measured. It lives as long as the
/// plan. It searches, so ask once for each size and not for each op.
OFFPATH_API const offpath_step* offpath_plan_advice(const offpath_plan* plan, const char* path,
                                                    const char* op, uint64_t size_bytes,
                                                    offpath_objective objective);

/// One way to serve a class of request. It lives as long as its plan.
typedef struct offpath_alternative {
  const char* name;
  double share;
  /// Without load; 0 if not known.
  double latency_ns;
  double p99_ns;
  const offpath_step* steps;
  size_t step_count;
} offpath_alternative;

/// For a choice that is made once, and not for each request. False if the class has no more than
/// `index` alternatives, or is not in the plan.
OFFPATH_API bool offpath_plan_alternative(const offpath_plan* plan, const char* request_class,
                                          size_t index, offpath_alternative* alternative);

/// A class of request, and the alternatives that the application has code for. Their places in
/// these lists are their numbers, whichever plan is loaded.
typedef struct offpath_class {
  const char* name;
  const char* const* alternatives;
  size_t alternative_count;
} offpath_class;

/// 0 stands for a default.
typedef struct offpath_router_options {
  /// This router's part of the traffic that was planned for: 1.0 / 8 in each of 8 threads.
  /// Default: 1.
  double traffic_share;
  /// How often shares are reconsidered. Default: 250us, or 8 times the longest planned latency.
  int64_t interval_ns;
  /// How often one request tries an alternative that has been left. Default: 16 intervals.
  int64_t probe_interval_ns;
} offpath_router_options;

/// One thread's router. Only `swap` and `counters` may be called from others.
typedef struct offpath_router offpath_router;

/// Fails if the plan lacks one of the classes, or gives a share to an alternative that is not
/// listed. `options` may be null.
OFFPATH_API offpath_router* offpath_router_new(const offpath_plan* plan,
                                               const offpath_class* classes, size_t class_count,
                                               const offpath_router_options* options,
                                               offpath_error* error);
OFFPATH_API void offpath_router_free(offpath_router* router);

/// Takes effect within an interval. Requests in flight may still be reported, and what is known of
/// each alternative's health is kept. If it fails, the router keeps its plan.
OFFPATH_API bool offpath_router_swap(offpath_router* router, const offpath_plan* plan,
                                     offpath_error* error);

/// Keep it with the request, for `offpath_report`.
typedef struct offpath_choice {
  /// `OFFPATH_NONE` if none was open, or there is no such class.
  int32_t alternative;
  uint32_t request_class;
  int64_t started_ns;
} offpath_choice;

/// Bit `i` of `open` says that alternative `i` can serve this request. One that is open is chosen
/// even if all that are have failed. It neither locks nor allocates.
OFFPATH_API offpath_choice offpath_route(offpath_router* router, uint32_t request_class,
                                         uint64_t open, int64_t now_ns);

/// That alternative's steps, in order; none if the plan does not know it. They are valid until the
/// next `offpath_route`.
OFFPATH_API const offpath_step* offpath_steps(const offpath_router* router, offpath_choice choice,
                                              size_t* count);

/// Report every request, or none. `served` is false if the alternative failed or timed out, and
/// true for any answer, "not found" included. It neither locks nor allocates.
OFFPATH_API void offpath_report(offpath_router* router, offpath_choice choice, bool served,
                                int64_t now_ns);

typedef enum offpath_health {
  OFFPATH_HEALTHY,
  /// It was slow, and has less than its share.
  OFFPATH_SLOWED,
  /// It gets only probes.
  OFFPATH_LEFT
} offpath_health;

typedef struct offpath_counters {
  uint64_t routed;
  uint64_t served;
  uint64_t failed;
  uint64_t probes;
  uint64_t times_left;
  /// Of its class, now.
  double share;
  /// The mean over the last interval that had reports.
  double latency_ns;
  offpath_health health;
} offpath_counters;

/// All 0 for a number that is out of range.
OFFPATH_API offpath_counters offpath_router_counters(const offpath_router* router,
                                                     uint32_t request_class, uint32_t alternative);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)
