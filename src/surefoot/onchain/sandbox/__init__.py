"""A local chain with real lending contracts on it, for the demo, the tests and trying things out."""
