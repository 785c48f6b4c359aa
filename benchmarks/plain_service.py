"""What one would write instead: FastAPI over DINOv2 with a linear classifier. It takes a port and a thread count."""

import sys

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

from benchmarks.peers import dinov2_features, dinov2_reference

app = FastAPI()
weights = np.random.default_rng(0).standard_normal((3 * 384, 18), np.float32)


@app.post("/classify-region")
def classify(image: UploadFile, mask: UploadFile) -> dict[str, int]:
    features = dinov2_features(np.asarray(Image.open(image.file)), np.asarray(Image.open(mask.file)))
    return {"label": int((features @ weights).argmax())}


@app.get("/health/ready")
def ready() -> None:
    dinov2_reference()


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[2]))
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
