#pragma once

namespace offpath {

/// Whether this is the Arm of a BlueField. The card's PCI id cannot tell: its host sees the same,
/// and may be an Arm machine too.
bool on_bluefield_soc();

}  // namespace offpath
