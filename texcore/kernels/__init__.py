"""Compiled code that several parts share, and the threads that run it."""
