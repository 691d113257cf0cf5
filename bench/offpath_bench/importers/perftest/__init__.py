"""Reads the logs and JSON files of perftest (`ib_write_bw`, `ib_read_lat` and the rest)."""
