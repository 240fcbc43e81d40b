"""The passes, which correct several nodes together."""
