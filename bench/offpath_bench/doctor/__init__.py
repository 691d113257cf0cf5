"""Checks a testbed without changing anything on it."""
