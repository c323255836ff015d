"""Guards: everything that watches the loop."""
