"""Background work, which runs in one collector."""
