"""Reads points from CSV, as `offpath show` writes it and as people save or type it."""
