import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pytest

from annbench import downloads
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
        body = b"<!DOCTYPE html><p>Sign in" if "page" in self.path else BODY
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        cut = "cut" in self.path or ("flaky" in self.path and len(self.server.asked) < 3)
        self.wfile.write(body[:100] if cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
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


def test_a_catalogued_set_runs_despite_its_zero_rows(server, monkeypatch, loaded, tmp_path):
    monkeypatch.setattr(catalogue, "HDF5_COLLECTIONS", [("Tiny", server.url, {"tiny-3": 3})])
    (tmp_path / "datasets/tiny").mkdir(parents=True)
    with h5py.File(tmp_path / "datasets/tiny/tiny-3.hdf5", "w") as file:
        file.update({"train": np.eye(4, 3), "test": np.ones((1, 3))})
        file.attrs["distance"] = "angular"
    data = loaded("tiny-3")
    assert len(data.train) == 3 and any(note.startswith("Dropped 1") for note in data.notes)


def test_a_broken_transfer_is_retried_and_the_size_comes_first(server, capsys):
    assert download(server.url + "flaky", "set").read_bytes() == BODY
    assert len(server.asked) == 3
    assert f"({len(BODY) / 1000:.2f}kB)" in capsys.readouterr().err.splitlines()[0]


def test_a_page_in_the_cache_is_replaced(server, tmp_path):
    (tmp_path / "datasets/set").mkdir(parents=True)
    (tmp_path / "datasets/set/a.hdf5").write_text("Too many requests")
    assert download(server.url + "a.hdf5", "set").read_bytes() == BODY


def test_the_right_checksum_is_accepted(server):
    assert download(server.url + "a", "set", hashlib.sha256(BODY).hexdigest()).read_bytes() == BODY


@pytest.mark.parametrize(
    ("name", "sha256", "cause"),
    [
        ("cut", None, "cut short"),
        ("absent", None, "answered 404"),
        ("a", "0" * 64, "checksum"),
        ("page.gz", None, "not the file"),
        ("page.hdf5", None, "not the file"),
    ],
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
