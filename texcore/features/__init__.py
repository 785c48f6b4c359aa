"""Feature extractors: masked images in, feature maps out."""
