"""offpath beside its peers: `make peers`. It is not shipped."""
