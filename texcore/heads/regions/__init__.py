"""Classes and a descriptor for a region. `fitting` trains it, and `answering` uses it."""
