#include "plan.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace offpath::router {
namespace {

using nlohmann::json;

constexpr int kFormat = 1;
constexpr int kMaxNesting = 64;
constexpr double kLargest = 1e18;
constexpr double kLargestCount = 1e6;
constexpr double kShareTolerance = 1e-3;

/// A JSON object that knows where it stands, for messages. A null field counts as absent.
class Fields {
 public:
  Fields(const json& object, std::string place) : object_(object), place_(std::move(place)) {
    if (!object.is_object()) {
      throw Refusal(place_.empty() ? "it is not a JSON object" : place_ + ": expected an object");
    }
  }

  [[noreturn]] void refuse(const char* key, const std::string& problem) const {
    throw Refusal(where(key) + ": " + problem);
  }

  [[nodiscard]] const json* find(const char* key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  const Fields& require(const char* key) const {
    if (find(key) == nullptr) refuse(key, "missing");
    return *this;
  }

  [[nodiscard]] double number(const char* key, double most = kLargest) const {
    const json* value = find(key);
    if (value == nullptr) return 0;
    if (!value->is_number() || *value < 0 || *value > most) {
      refuse(key, "expected a number from 0 to " + std::to_string(std::llround(most)));
    }
    return value->get<double>();
  }

  [[nodiscard]] bool flag(const char* key) const {
    const json* value = find(key);
    if (value != nullptr && !value->is_boolean()) refuse(key, "expected true or false");
    return value != nullptr && value->get<bool>();
  }

  [[nodiscard]] std::string text(const char* key) const {
    const json* value = find(key);
    if (value == nullptr) return {};
    if (!value->is_string()) refuse(key, "expected text");
    std::string found = *value;
    // It may be printed.
    std::replace_if(
        found.begin(), found.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return found;
  }

  [[nodiscard]] std::vector<Fields> list(const char* key) const {
    std::vector<Fields> items;
    const json* value = find(key);
    if (value == nullptr) return items;
    if (!value->is_array()) refuse(key, "expected a list");
    for (const json& item : *value) {
      items.emplace_back(item, where(key) + "[" + std::to_string(items.size()) + "]");
    }
    return items;
  }

  [[nodiscard]] std::string unique_name(std::set<std::string>& taken) const {
    std::string name = require("name").text("name");
    if (!taken.insert(name).second) refuse("name", '"' + name + "\" comes twice");
    return name;
  }

 private:
  [[nodiscard]] std::string where(const char* key) const {
    return place_.empty() ? key : place_ + "." + key;
  }

  const json& object_;
  std::string place_;
};

offpath_step read_step(const Fields& fields, const char* size_key, Plan& plan) {
  const auto word = [&](const char* key) {
    return plan.words.emplace_back(fields.require(key).text(key)).c_str();
  };
  const auto count = [&](const char* key) {
    return static_cast<std::uint32_t>(fields.number(key, kLargestCount));
  };
  return {word("path"),
          word("op"),
          word("transport"),
          static_cast<std::uint64_t>(fields.number(size_key)),
          static_cast<std::uint64_t>(fields.number("segment_bytes")),
          fields.number("budget_bytes_per_s"),
          count("batch"),
          count("depth"),
          count("inline_bytes")};
}

RequestClass read_class(const Fields& fields, std::string name, Plan& plan) {
  RequestClass made{
      std::move(name), fields.number("planned_per_s"), fields.number("spill_from_per_s"), {}};
  std::set<std::string> names;
  double total = 0;
  for (const Fields& each : fields.require("alternatives").list("alternatives")) {
    Alternative alternative{each.unique_name(names),
                            each.require("share").number("share", 1),
                            each.number("latency_ns"),
                            each.flag("standby"),
                            {},
                            each.number("p99_ns")};
    for (const Fields& step : each.list("steps")) {
      alternative.steps.push_back(read_step(step, "size_bytes", plan));
    }
    total += alternative.share;
    made.alternatives.push_back(std::move(alternative));
  }
  if (std::abs(total - 1) > kShareTolerance) {
    fields.refuse("alternatives", "the shares add up to " + std::to_string(total) + ", not 1");
  }
  return made;
}

bool is_for_latency(const Fields& fields) {
  const std::string objective = fields.text("objective");
  if (!objective.empty() && objective != "latency" && objective != "throughput") {
    fields.refuse("objective", "expected latency or throughput");
  }
  return objective == "latency";
}

/// nlohmann-json's own limit on nesting needs a callback, which makes it quadratic.
void require_shallow(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted && c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += static_cast<int>(c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > kMaxNesting) throw Refusal("it is nested more than 64 deep");
  }
}

json parse_json(std::string_view text) try {
  if (text.size() > kMaxPlanBytes) throw Refusal("it is larger than 64 MiB");
  require_shallow(text);
  return json::parse(text);
} catch (const json::parse_error& error) {
  throw Refusal(error.byte > text.size()
                    ? "it is cut off after " + std::to_string(text.size()) + " bytes"
                    : "it is not JSON at byte " + std::to_string(error.byte));
} catch (const json::out_of_range&) {
  throw Refusal("it has a number that is too large");
}

}  // namespace

std::shared_ptr<const Plan> parse_plan(std::string_view text) {
  const json content = parse_json(text);
  const Fields top(content, "");
  const double format = top.require("format").number("format", kLargestCount);
  if (format != kFormat) {
    top.refuse("format", "it is " + top.find("format")->dump() + ", and this library reads " +
                             std::to_string(kFormat) + (format > kFormat ? ". Upgrade it." : ""));
  }
  auto plan = std::make_shared<Plan>();
  const std::string source = top.require("source").text("source");
  const std::string device = top.require("device").text("device");
  plan->smartnic = top.flag("smartnic");
  plan->notice = top.text("notice");
  if (plan->notice.empty()) {
    plan->notice = (plan->smartnic ? "" : "No SmartNIC is known to have taken part: ") + source +
                   " on " + device + ".";
  }
  plan->for_latency = is_for_latency(top);
  std::set<std::string> names;
  for (const Fields& each : top.require("requests").list("requests")) {
    plan->classes.push_back(read_class(each, each.unique_name(names), *plan));
  }
  for (const Fields& each : top.list("advice")) {
    plan->advice.push_back({is_for_latency(each) ? OFFPATH_LATENCY : OFFPATH_THROUGHPUT,
                            read_step(each, "max_size_bytes", *plan)});
  }
  std::stable_sort(plan->advice.begin(), plan->advice.end(), [](const Advice& a, const Advice& b) {
    return a.step.size_bytes < b.step.size_bytes;
  });
  return plan;
}

}  // namespace offpath::router
