"""Measures the actor runtime and its applications: `offpath app paxos-kv` and others."""
