"""Events, state and the next decision. Nothing here does I/O or reads a clock."""
