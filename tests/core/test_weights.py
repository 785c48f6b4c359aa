import hashlib

import numpy as np
import pytest

from texcore.arrays import pack
from texcore.errors import InputError
from texcore.features import dinov2
from texcore.features.weights import Pretrained
from texcore_worker.weights import fetch, fill

DATA = pack({"layer": np.arange(3.0)})
PINNED = Pretrained("maker/net", "main", "model.safetensors", hashlib.sha256(DATA).hexdigest())


def folder_with(data, folder):
    (folder / "maker/net").mkdir(parents=True)
    if data:
        (folder / "maker/net/model.safetensors").write_bytes(data)
    return folder


def test_weights_come_from_a_folder_laid_out_like_the_hub(tmp_path):
    assert fetch(PINNED, folder_with(DATA, tmp_path))["layer"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("data", "cause"), [(None, "could not be read"), (DATA[:-1] + b"!", "SHA-256")], ids=["missing", "altered"]
)
def test_unusable_weights_are_refused_with_the_cause_and_both_remedies(tmp_path, data, cause):
    with pytest.raises(InputError, match=f"{cause}.*TEXCORE_WEIGHTS_DIR.*patchnet") as caught:
        fetch(PINNED, folder_with(data, tmp_path))
    assert caught.value.code == "weights_unavailable"


@pytest.mark.backbone
def test_a_filled_folder_serves_the_default_method(tmp_path):
    try:
        fill(tmp_path)
    except InputError as error:
        pytest.skip(str(error))
    assert fetch(dinov2.Dinov2.pretrained, tmp_path)["embeddings.cls_token"].shape == (1, 1, dinov2.WIDTH)
