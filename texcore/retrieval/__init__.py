"""The descriptor index."""
