"""Turns results into plans."""
