"""Texture analysis on plain arrays: no HTTP, SQL or queue."""

import os

# Read by onnxruntime and the hub's client as they are imported, which is always after this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
