"""The operations that only version 2 replaces. Integer division needs nothing from here."""
