"""One module a method, behind `protocol` and listed in `registry`."""
