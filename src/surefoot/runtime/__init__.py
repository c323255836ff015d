"""The driver, and everything that it does in the world."""
