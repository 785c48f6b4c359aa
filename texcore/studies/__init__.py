"""Synthetic textures, masks and the protocols that compare methods."""
