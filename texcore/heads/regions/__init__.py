"""Classifying and describing regions, for `patchnet` and the default method."""
