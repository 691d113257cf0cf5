"""Draws conclusions from results. It knows nothing of what produced them."""
