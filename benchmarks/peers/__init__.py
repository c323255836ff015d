"""Surefoot beside other agent loops, on one task and one scripted server. `make bench` runs it."""
