"""Look back at runs: diagnosis, cost, replay and export."""
