"""Weir beside its peers. `make bench ARGS=--help` tells how to run it."""
