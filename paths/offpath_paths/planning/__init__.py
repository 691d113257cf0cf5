"""From a workload and results to shares, and the reasons for them."""
