"""Texture analysis on plain arrays: no HTTP, SQL or queue."""
