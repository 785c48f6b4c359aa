"""One module a method, behind `texcore.protocol` and listed in `registry`."""
