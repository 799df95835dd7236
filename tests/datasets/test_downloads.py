import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pytest

from annbench.downloads import download
from annbench.errors import InputError
from annbench_data import catalogue


def hdf5_bytes():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.update({"train": np.eye(3), "test": np.ones((1, 3))})
    return buffer.getvalue()


BODY = hdf5_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if "absent" in self.path:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY[:100] if "cut" in self.path else BODY)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_catalogued_set_is_fetched_once(server, monkeypatch, loaded):
    monkeypatch.setattr(catalogue, "HDF5_COLLECTIONS", [("Tiny", server.url, {"tiny-3": 3})])
    for _ in range(2):
        np.testing.assert_array_equal(loaded("tiny-3").train, np.eye(3))
    assert server.asked == ["/tiny-3.hdf5"]


def test_the_right_checksum_is_accepted(server):
    assert download(server.url + "a", "set", hashlib.sha256(BODY).hexdigest()).read_bytes() == BODY


@pytest.mark.parametrize(
    ("name", "sha256", "cause"),
    [("cut", None, "cut short"), ("absent", None, "answered 404"), ("a", "0" * 64, "checksum")],
)
def test_a_failed_download_leaves_nothing(name, sha256, cause, server, tmp_path):
    with pytest.raises(InputError, match=cause):
        download(server.url + name, "set", sha256)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_offline_says_which_file_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    target = tmp_path / "datasets" / "set" / "a.hdf5"
    with pytest.raises(InputError, match="cannot be reached") as caught:
        download(server.url + "a.hdf5", "set")
    assert server.url + "a.hdf5" in str(caught.value) and str(target) in str(caught.value)
    target.write_bytes(BODY)
    assert download(server.url + "a.hdf5", "set") == target
