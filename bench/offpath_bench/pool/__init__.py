"""A pool of nodes that run packet pipelines: its control plane, on etcd."""
