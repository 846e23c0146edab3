import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from knntools import datasets
from knntools.datasets import _catalogue
from knntools.datasets._download import RemoteFile, fetch

CONTENT = b"B,1,1,1,1\nR,1,1,1,2\n"
BODIES = {"/good": CONTENT, "/cut": CONTENT[:7], "/wrong": CONTENT.lower(), "/long": CONTENT * 9}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in BODIES:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(max(len(CONTENT), len(BODIES[self.path]))))
        self.end_headers()
        self.wfile.write(BODIES[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("KNNTOOLS_DATA", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def remote(server, *paths):
    urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in paths]
    return RemoteFile("uci/tiny.data", hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), urls)


def test_a_data_set_is_downloaded_once(server, tmp_path, monkeypatch):
    monkeypatch.setitem(_catalogue.FILES, "uci/balance-scale.data", remote(server, "good"))
    for _ in range(2):
        assert datasets.load("balance").y.tolist() == ["B", "R"]
    assert server.requests == ["/good"]
    assert (tmp_path / "knntools/uci/tiny.data").read_bytes() == CONTENT


@pytest.mark.parametrize("fault", ["cut", "wrong", "long", "missing"])
def test_a_bad_download_leaves_nothing_and_the_next_mirror_is_tried(server, tmp_path, fault):
    with pytest.raises(OSError, match=f"Could not download tiny.data(?s:.*)/{fault}: "):
        fetch(remote(server, fault))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert fetch(remote(server, fault, "good")) == CONTENT


def test_offline_the_error_says_which_file_to_put_where(server, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("urllib.request.urlopen", offline)
    monkeypatch.setenv("KNNTOOLS_DATA", str(tmp_path / "mine"))
    with pytest.raises(OSError, match="no network") as caught:
        fetch(remote(server, "good"))
    for folder in ("mine", "knntools"):
        assert str(tmp_path / folder / "uci/tiny.data") in str(caught.value)


def test_a_damaged_cache_is_replaced(server, tmp_path):
    fetch(remote(server, "good"))
    (tmp_path / "knntools/uci/tiny.data").write_bytes(b"damaged")
    assert fetch(remote(server, "good")) == CONTENT
    assert len(server.requests) == 2


def test_the_users_folder_comes_first_and_is_checked_but_never_written(
    server, tmp_path, monkeypatch
):
    own = tmp_path / "mine/uci/tiny.data"
    own.parent.mkdir(parents=True)
    monkeypatch.setenv("KNNTOOLS_DATA", str(tmp_path / "mine"))
    own.write_bytes(CONTENT)
    assert fetch(remote(server, "good")) == CONTENT
    own.write_bytes(b"another file")
    with pytest.raises(OSError, match="checksum"):
        fetch(remote(server, "good"))
    assert own.read_bytes() == b"another file"
    assert server.requests == []
