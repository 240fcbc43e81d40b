"""What recipes are written with: terms, the tape that makes them, and the registry. It knows no TensorFlow op."""
