"""The two halves of `patchnet` and the default method, and the training pixels that they share."""
