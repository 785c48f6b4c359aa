"""A class for every pixel. `fitting` trains it, and `answering` uses it."""
