"""Measures what a workload needs, and checks plans against a testbed."""
