/// What each alternative needs.
#pragma once

#include <array>

#include "offpath/kvs.h"

namespace offpath::kvs {

inline constexpr std::array kAlternativeNames{
    "host-read",           "host-send",      "soc-proxy",      "soc-proxy-dma", "soc-index-proxy",
    "soc-index-proxy-dma", "soc-index-read", "soc-cache-send", "soc-cache-read"};

/// Throws `Error`, which lists the names.
Alternative alternative_named(std::string_view name);

constexpr bool needs_soc(Alternative alternative) noexcept {
  return alternative >= Alternative::soc_proxy;
}
constexpr bool needs_dma(Alternative alternative) noexcept {
  return alternative == Alternative::soc_proxy_dma ||
         alternative == Alternative::soc_index_proxy_dma;
}
constexpr bool needs_cache(Alternative alternative) noexcept {
  return alternative >= Alternative::soc_cache_send;
}

}  // namespace offpath::kvs
