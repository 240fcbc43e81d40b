"""Why an export is refused."""
