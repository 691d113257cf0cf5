"""Runs the applications on a testbed: what they share, and a package for each."""
