"""Measures active messages: `offpath app hash-table`, `btree` and `steering`."""
