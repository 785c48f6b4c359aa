"""The parts of `patchnet` and the default method."""
