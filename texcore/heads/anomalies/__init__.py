"""Anomaly detection: a memory bank of sound features, and a decoder that turns its distances into a fine map."""
