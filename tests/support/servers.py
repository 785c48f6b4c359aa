"""Real Postgres, Redis and SeaweedFS from the PATH, on loopback, and texcore running on them."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg
import redis

from tests.support.processes import Process, Service, Worker, free_port

PROGRAMS = ("postgres", "redis-server", "weed")
LOOPBACK = "127.0.0.1"
DUMMY_KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


def missing_servers():
    """Why the servers cannot run here, or None."""
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    return f"needs Postgres, Redis and SeaweedFS, but the PATH has no {', '.join(missing)}" if missing else None


def postgres_program(name):
    """From the server's own folder, so that the versions match."""
    return str(Path(shutil.which("postgres")).resolve().with_name(name))


class Postgres(Process):
    """It refuses to run as root, so root runs it as nobody, in a folder that nobody can reach."""

    stop_signal = signal.SIGINT

    def __init__(self, folder, *arguments, user="texcore", password="dummy"):
        self.port, self.user, self.password = free_port(), user, password
        self._home = tempfile.TemporaryDirectory(prefix="texcore-postgres-")
        home, owner = Path(self._home.name), {"user": "nobody"} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(home, **owner)
        (home / "password").write_text(password)
        setup = ["-U", user, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [postgres_program("initdb"), *setup, "data"], cwd=home, check=True, stdout=subprocess.DEVNULL, **owner
        )
        place = ["-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", ""]
        super().__init__([postgres_program("postgres"), *arguments, *place], folder / "postgres.log", cwd=home, **owner)

    def url(self, database):
        return f"postgresql://{self.user}:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def create(self, database):
        """The URL of a new, empty database."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{database}"')
        return self.url(database)

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def __exit__(self, *_):
        self.stop()
        self._home.cleanup()


class Redis(Process):
    def __init__(self, folder, *arguments):
        self.port = free_port()
        place = ["--bind", LOOPBACK, "--port", str(self.port), "--dir", str(folder)]
        super().__init__(
            ["redis-server", *(arguments or ["--save", "", "--databases", "256"]), *place], folder / "redis.log"
        )
        self.client = redis.Redis(LOOPBACK, self.port, retry=None)

    def is_ready(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class Seaweed(Process):
    """Stopped by force, since its own shutdown is slow. Version 4.18 holds writes back for its first 20 seconds."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder, *arguments, **settings):
        self.port, data = free_port(), folder / "seaweed"
        data.mkdir(parents=True, exist_ok=True)
        ports = {f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer") for kind in ("", ".grpc")}
        place = ports | {
            "s3.port": self.port,
            "s3.port.grpc": free_port(),
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "s3.ip.bind": LOOPBACK,
            "dir": data,
            "master.telemetry": "false",
            "volume.minFreeSpace": "200MiB",
        }
        arguments = arguments or ["server", "-s3", "-master.volumeSizeLimitMB=1024", "-volume.max=100"]
        command = ["weed", *arguments, *(f"-{name}={value}" for name, value in place.items())]
        super().__init__(command, folder / "seaweed.log", settings or DUMMY_KEYS, cwd=data)
        self.url = f"http://{LOOPBACK}:{self.port}"

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success


class Servers(ExitStack):
    """All three. Each call of `settings` gives another installation on them, which sees nothing of the others."""

    def __init__(self, folder):
        super().__init__()
        self.seaweed, self.postgres, self.redis = Seaweed(folder), Postgres(folder), Redis(folder)
        self._numbers = itertools.count()

    def __enter__(self):
        with ExitStack() as started:
            for server in (self.postgres, self.redis, self.seaweed):
                started.enter_context(server)
            self.push(started.pop_all())
        return self

    def settings(self):
        number = next(self._numbers)
        return {
            "database_url": self.postgres.create(f"texcore{number}"),
            "broker_url": f"redis://{LOOPBACK}:{self.redis.port}/{number}",
            "storage_url": "s3://texcore",
            "AWS_ENDPOINT": self.seaweed.url,
            **DUMMY_KEYS,
        }


class Cluster(Service):
    """An API process and its `worker`. `Service(folder, **cluster.settings)` is a second API process."""

    def __init__(self, folder, servers, **settings):
        super().__init__(folder, **servers.settings() | settings)
        self.servers = servers
        self.worker = Worker(folder, **self.settings)

    def __enter__(self):
        with ExitStack() as started:
            started.enter_context(self.worker)
            self.start()
            started.pop_all()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.worker.stop()
