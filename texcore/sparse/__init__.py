"""Sparse coding by ORMP, and the design of frames."""
