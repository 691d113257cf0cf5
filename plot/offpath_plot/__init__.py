"""Draws figures and the report from results."""
