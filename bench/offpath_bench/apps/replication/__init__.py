"""Measures file replication: `offpath app replication`."""
