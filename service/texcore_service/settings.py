"""Every setting, read from `TEXCORE_<NAME>`."""

from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from texcore.limits import Limits


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="TEXCORE_", env_ignore_empty=True)

    data_dir: Path = Path("texcore-data")
    database_url: str | None = None
    storage_url: str | None = None
    broker_url: str | None = None
    weights_dir: Path | None = None
    feature_cache_dir: Path | None = None
    """By default, `features` in the data folder."""
    feature_cache_bytes: NonNegativeInt = 2 << 30
    """0 keeps none."""

    api_key: SecretStr | None = None
    read_key: SecretStr | None = None

    max_request_bytes: PositiveInt = 1 << 30
    """Any request but an archive."""
    max_upload_bytes: PositiveInt = 50 << 30
    """An archive, as sent."""
    max_json_bytes: PositiveInt = 128 << 20
    """A JSON body or field, which takes many times its size once parsed."""
    max_matches: PositiveInt = 100_000
    """Regions times `top_k` in one query."""
    max_queries: PositiveInt = 64
    """Requests that one process computes or holds waiting before it answers 503."""
    segment_job_pixels: PositiveInt = 4_200_000
    """A larger region is segmented by a job."""
    model_cache_bytes: PositiveInt = 1 << 30

    lease_seconds: PositiveFloat = 20
    """How long a silent worker keeps its task."""
    sweep_seconds: PositiveFloat = 2
    garbage_seconds: PositiveFloat = 3600
    """How often unnamed blobs are looked for, and how long they are then kept."""
