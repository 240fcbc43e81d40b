"""Verify, which compares an export with its TensorFlow source."""
