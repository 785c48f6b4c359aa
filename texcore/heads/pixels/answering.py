from texcore.heads.pixels.inference import SegmentParams, load_segmenter

__all__ = ["SegmentParams", "load_segmenter"]
