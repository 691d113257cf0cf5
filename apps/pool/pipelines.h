/// The six applications. docs/pool-applications.md has their settings, which `offpath pool submit`
/// makes from the user's files.
#pragma once

#include <sstream>

#include "offpath/pool.h"
#include "system/failure.h"

namespace offpath::pool {

void build_firewall(Pipeline& pipeline);
void build_flow_monitor(Pipeline& pipeline);
void build_ids(Pipeline& pipeline);
void build_ipcomp(Pipeline& pipeline);
void build_ipsec(Pipeline& pipeline);
void build_load_balancer(Pipeline& pipeline);

inline Catalogue applications() {
  return {{"firewall", build_firewall}, {"flow-monitor", build_flow_monitor},
          {"ids", build_ids},           {"ipcomp", build_ipcomp},
          {"ipsec", build_ipsec},       {"load-balancer", build_load_balancer}};
}

/// A setting that is words and numbers, with spaces between them.
class Words {
 public:
  Words(Pipeline& pipeline, const std::string& name, const std::optional<std::string>& usual = {})
      : name_(name), stream_(pipeline.setting(name, usual)) {}

  [[nodiscard]] bool has_more() { return !(stream_ >> std::ws).eof(); }
  template <class T = std::uint32_t>
  T next() {
    T value{};
    if (!(stream_ >> value)) fail("the setting \"{}\" is not as offpath writes it", name_);
    return value;
  }

 private:
  std::string name_;
  std::istringstream stream_;
};

}  // namespace offpath::pool
