"""Writes recipes into a graph, choosing by the bounds and guarding against runtimes' faults."""
