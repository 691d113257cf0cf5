"""Turns other tools' output into results directories."""
