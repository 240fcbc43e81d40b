"""TFLite files: reading one, and the fixes of its operators."""
