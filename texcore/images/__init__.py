"""Image files to pixels, at full depth and as displayed."""

from texcore.images.image import Image, open_image
from texcore.images.previews import preview, preview_window

__all__ = ["Image", "open_image", "preview", "preview_window"]
