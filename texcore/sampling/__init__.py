"""Drawing training and validation data from the references."""
