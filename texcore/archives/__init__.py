"""Zip and tar archives to labelled pictures. Start at `reading`, the only module here that loads NumPy."""
