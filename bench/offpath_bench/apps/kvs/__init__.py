"""The key-value store under a load of YCSB operations."""
