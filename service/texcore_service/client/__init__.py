"""A typed client of the service. It imports only httpx and Pydantic."""

from texcore_service.client.client import Client
from texcore_service.client.connection import JobError, ServiceError, UnreachableError

__all__ = ["Client", "JobError", "ServiceError", "UnreachableError"]
