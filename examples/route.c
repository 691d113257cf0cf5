// Serves Gets as a plan says. The two ways to serve one are made up, and the SoC's fails for a
// while.

#include <offpath/router.h>
#include <stdio.h>

enum { kHotGet };
enum { kSocCacheSend, kHostRead };

int main(int count, char** arguments) {
  const char* const ways[] = {"soc-cache-send", "host-read"};
  const offpath_class classes[] = {{"hot-get", ways, 2}};
  offpath_error error;
  offpath_plan* plan = offpath_plan_load(count > 1 ? arguments[1] : "plan.json", 0, &error);
  offpath_router* router = plan ? offpath_router_new(plan, classes, 1, NULL, &error) : NULL;
  offpath_plan_free(plan);
  if (!router) {
    fprintf(stderr, "%s\n", error.message);
    return 2;
  }

  int64_t now_ns = 0;
  for (int phase = 0; phase < 3; ++phase) {
    for (const int64_t end_ns = now_ns + 40000000; now_ns < end_ns; now_ns += 10) {
      const offpath_choice choice = offpath_route(router, kHotGet, OFFPATH_ALL_OPEN, now_ns);
      const bool served = choice.alternative == kHostRead || phase != 1;
      offpath_report(router, choice, served, now_ns + 3000);
    }
    printf("%s: %.0f%% by the SoC\n", phase == 1 ? "SoC down" : "SoC up",
           100 * offpath_router_counters(router, kHotGet, kSocCacheSend).share);
  }
  offpath_router_free(router);
  return 0;
}
