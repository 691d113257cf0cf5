/// A strict double of DOCA's DMA. Copies happen inside `doca_pe_progress`, in a random order, and
/// reach exports of other processes too.
#pragma once

#include <string>
#include <vector>

#include "doubles/referee.h"

namespace offpath::doubles {

struct DmaFunction {
  std::string pci_address{};
  std::string rdma_name{};
  bool exports = false;
  bool copies = false;
  bool opens = true;
  /// Far below a card's, so that tests cross them.
  std::uint64_t max_copy_bytes = 40'000;
  std::uint32_t max_tasks = 24;
};

/// The default comes from DOCA_DOUBLE: "host", "soc" or "nic-mode".
void set_dma_functions(std::vector<DmaFunction> wanted);

struct DmaCounts {
  int tasks_allocated = 0;
  int buffers_taken = 0;
  int submits = 0;
  int doorbells = 0;
};

DmaCounts& dma_counts();

}  // namespace offpath::doubles
