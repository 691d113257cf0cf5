"""Searches the parameter space for anomalies that a grid of points misses."""
