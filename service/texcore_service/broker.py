"""Waking Celery workers. Messages carry nothing, so losing or repeating one does no harm."""

import socket

import structlog
from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

QUEUE = "texcore"
WAKE_TASK = "texcore.work"
MAX_MESSAGES = 64
KEEPALIVE = {
    getattr(socket, name): value
    for name, value in {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}.items()
    if hasattr(socket, name)
}
"""Without it, a worker would wait for ever on a Redis that vanished without closing the connection."""


class Broker:
    def __init__(self, url: str) -> None:
        self.app = Celery("texcore")
        # Left alone, Celery checks no certificate, and prefers a stray CELERY_BROKER_URL to its `broker_url`.
        unchecked = url.startswith("rediss:") and "ssl_cert_reqs=" not in url
        url += ("&" if "?" in url else "?") + "ssl_cert_reqs=required" if unchecked else ""
        self.app.conf.update(
            broker_read_url=url,
            broker_write_url=url,
            task_default_queue=QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_connection_max_retries=None,
            broker_transport_options={
                "socket_timeout": 2,
                "socket_connect_timeout": 2,
                "socket_keepalive": True,
                "socket_keepalive_options": KEEPALIVE,
            },
        )

    def wake(self, tasks: int) -> None:
        """Fill the queue up to one message a task. If Redis is down, the sweeper will do so later."""
        try:
            with self.app.connection_for_write(transport_options={"max_retries": 0}) as connection:
                waiting = connection.default_channel.queue_declare(QUEUE).message_count
                for _ in range(min(tasks, MAX_MESSAGES) - waiting):
                    self.app.send_task(WAKE_TASK, connection=connection)
        except (OperationalError, RedisError) as error:
            structlog.get_logger().warning("the broker cannot be reached", cause=str(error))

    def close(self) -> None:
        self.app.close()
