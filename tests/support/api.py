"""Plain HTTP calls that many tests make, and small textures to make them with."""

import functools
import io
import json
import uuid
import zipfile

import httpx
import PIL.Image

from texcore.studies.demo import demo_textures

QUICK_FTCM = {"method": "ftcm", "params": {"atoms": 32, "samples": 1000, "rounds": 5}}
textures = functools.cache(demo_textures)


def png(pixels):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def texture_files(size=128):
    return {f"{label}/1.png": png(pixels) for label, pixels in textures(size, 0).items()}


def unseen(label, size=64, seed=1):
    """Another picture of a texture."""
    return png(textures(size, seed)[label])


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text[:500]}"
    return response.json()


def refused(response, status, code=None):
    """The detail of a problem with that status and code."""
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/problem+json"
    assert code in (None, response.json()["code"]), response.text
    return response.json()["detail"]


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False)

    def form(self, path, headers=None, **fields):
        """Bytes go as files, text as text, and anything else as JSON."""
        parts = {
            name: (name, value)
            if isinstance(value, bytes)
            else (None, value if isinstance(value, str) else json.dumps(value))
            for name, value in fields.items()
        }
        return self.post(path, files=parts, headers=headers)

    def ended(self, job):
        """The job, once it has ended."""
        for _ in range(30):
            job = ok(self.get(f"/jobs/{job['id']}", params={"wait": 30}))
            if job["state"] not in ("queued", "running"):
                return job
        raise AssertionError(f"the job never ended: {job}")

    def result(self, response):
        job = self.ended(ok(response))
        assert job["state"] == "succeeded", job
        return job["result"]

    def database(self, files=None):
        name = ok(self.post("/databases", json={"name": unique("db")}))["name"]
        if files:
            self.result(self.form(f"/databases/{name}/archives", archive=zipped(files)))
        return name

    def start_training(self, database, name=None, **request):
        return self.post(
            "/models", json={"name": name or unique("model"), "database": database, **(request or QUICK_FTCM)}
        )

    def train(self, database, name=None, **request):
        return self.result(self.start_training(database, name, **request))

    def classify(self, model, image, **fields):
        return ok(self.form("/classify-region", model=model, image=image, **fields))
