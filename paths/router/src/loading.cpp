/// The C interface of plans.

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "boundary.h"

using namespace offpath::router;

namespace {

struct Close {
  void operator()(std::FILE* stream) const noexcept { std::fclose(stream); }
};

std::string contents_of(const char* file) {
  const std::unique_ptr<std::FILE, Close> stream(std::fopen(file, "rbe"));
  std::string text;
  std::array<char, 4096> block{};
  while (stream && text.size() <= kMaxPlanBytes) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), stream.get());
    if (count == 0) break;
    text.append(block.data(), count);
  }
  if (!stream || std::ferror(stream.get()) != 0) {
    throw Refusal(std::generic_category().message(errno));
  }
  return text;
}

template <class Text>
offpath_plan* loaded(const std::string& name, unsigned flags, Text text) try {
  auto content = parse_plan(text());
  if (!content->smartnic && (flags & OFFPATH_CALLER_SHOWS_NOTICE) == 0) {
    std::fprintf(stderr, "offpath: %s: %s\n", name.c_str(), content->notice.c_str());
  }
  return new offpath_plan{std::move(content)};
} catch (const Refusal& refusal) {
  throw Refusal(name + ": " + refusal.what());
}

}  // namespace

offpath_plan* offpath_plan_load(const char* file, unsigned flags, offpath_error* error) {
  return guarded(error, [&] {
    if (file == nullptr) throw Refusal("no plan file was given");
    return loaded(file, flags, [&] { return contents_of(file); });
  });
}

offpath_plan* offpath_plan_parse(const char* json, size_t length, unsigned flags,
                                 offpath_error* error) {
  return guarded(error, [&] {
    return loaded("the plan", flags, [&] { return std::string_view(json, length); });
  });
}

void offpath_plan_free(offpath_plan* plan) { delete plan; }

const char* offpath_plan_notice(const offpath_plan* plan) { return plan->content->notice.c_str(); }

bool offpath_plan_is_from_smartnic(const offpath_plan* plan) { return plan->content->smartnic; }

const offpath_step* offpath_plan_advice(const offpath_plan* plan, const char* path, const char* op,
                                        uint64_t size_bytes, offpath_objective objective) {
  const offpath_step* found = nullptr;
  for (const auto& [its_objective, step] : plan->content->advice) {
    if (found != nullptr && found->size_bytes >= size_bytes) break;
    const bool is_asked = std::strcmp(step.path, path) == 0 && std::strcmp(step.op, op) == 0;
    if (is_asked && its_objective == objective) found = &step;
  }
  return found;
}

bool offpath_plan_alternative(const offpath_plan* plan, const char* request_class, size_t index,
                              offpath_alternative* alternative) {
  for (const RequestClass& each : plan->content->classes) {
    if (each.name != request_class || index >= each.alternatives.size()) continue;
    const Alternative& its = each.alternatives[index];
    *alternative = {its.name.c_str(), its.share,        its.latency_ns,
                    its.p99_ns,       its.steps.data(), its.steps.size()};
    return true;
  }
  return false;
}
