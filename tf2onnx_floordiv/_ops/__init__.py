"""The exact operations: their table, their recipes and their intervals. NumPy only."""
