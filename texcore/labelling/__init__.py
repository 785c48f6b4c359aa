"""From a cost for each pixel and class to labels."""
