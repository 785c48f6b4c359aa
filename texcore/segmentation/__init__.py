"""From per-pixel costs to labels, and the forms that labels are delivered in."""
