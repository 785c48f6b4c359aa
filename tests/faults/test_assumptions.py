"""What texcore needs of SQLite and of S3."""

import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.faults.scene import store_of
from tests.support.servers import DUMMY_KEYS, LOOPBACK
from texcore.errors import InputError


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"SQLite 3\.35"), store_of({"data_dir": tmp_path}):
        pass


def test_blobs_are_deleted_from_a_store_that_has_no_bulk_delete(tmp_path):
    deleted = []

    class OnlyDeletes(BaseHTTPRequestHandler):
        def do_DELETE(self):
            deleted.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), OnlyDeletes) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        s3 = {"storage_url": "s3://bucket", "AWS_ENDPOINT": f"http://{LOOPBACK}:{server.server_port}", **DUMMY_KEYS}
        with store_of({"data_dir": tmp_path, **s3}) as store:
            store.blobs.delete("key")
        server.shutdown()
    assert deleted == ["/bucket/key"]
