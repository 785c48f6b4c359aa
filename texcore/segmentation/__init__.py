"""Segmenting with any model: tiles, the result, and the forms that it is delivered in."""
