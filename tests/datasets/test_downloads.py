"""Downloads from a loopback server that returns errors and invalid files."""

import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dabias_core.catalog.dataset_info import format_download_size
from dabias_core.catalog.datasets import DATASETS
from dabias_core.datasets import downloads
from dabias_core.errors import DabiasError

with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    archive.writestr("photo.png", b"pixels" * 100)
ZIP_BYTES, HTML_BYTES = buffer.getvalue(), b"<html>Sign in to this network</html>"
(ETH80_FILE,) = DATASETS["eth80-p"].files


@pytest.fixture
def download_with(store, monkeypatch):
    """Download ETH-80 from a server that gives, and pops, these (status, body) responses."""
    monkeypatch.delenv("DABIAS_DATA", raising=False)
    monkeypatch.setattr(downloads, "RETRY_DELAYS_SECONDS", (0, 0))

    def download(responses):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = responses.pop(0)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            info = DATASETS["eth80-p"]
            file = replace(ETH80_FILE, url=f"http://127.0.0.1:{server.server_port}/eth80.zip")
            collection = replace(info.collections[0], files=(file,))
            try:
                downloads.download_dataset_files(
                    store, replace(info, collections=(collection,)), lambda *_: None
                )
            finally:
                server.shutdown()
        return (store.downloads_directory / file.path).read_bytes()

    return download


def test_transient_status_is_retried(download_with):
    assert download_with([(429, b""), (503, b""), (200, ZIP_BYTES)]) == ZIP_BYTES


@pytest.mark.parametrize(
    ("response", "cause", "request_count"),
    [
        ((404, b""), "HTTP 404 Not Found", 1),
        ((429, b""), "HTTP 429 Too Many Requests", 3),
        ((503, b""), "HTTP 503 Service Unavailable", 3),
        ((200, HTML_BYTES), "not a complete zip archive", 1),
        ((200, ZIP_BYTES[:300]), "not a complete zip archive", 1),
        ((200, ZIP_BYTES.replace(b"pixels", b"pixelz", 1)), "not a complete zip archive", 1),
    ],
    ids=["404", "429", "503", "html", "truncated", "corrupt"],
)
def test_failure_names_its_cause_and_keeps_no_file(
    store, download_with, response, cause, request_count
):
    responses = [response] * 5
    with pytest.raises(DabiasError, match=cause):
        download_with(responses)
    assert 5 - len(responses) == request_count
    assert not [path for path in store.downloads_directory.rglob("*") if path.is_file()]


def test_stored_html_response_is_downloaded_again(store, download_with):
    (path := store.downloads_directory / ETH80_FILE.path).parent.mkdir(parents=True)
    path.write_bytes(HTML_BYTES)
    assert download_with([(200, ZIP_BYTES)]) == ZIP_BYTES


def test_every_file_has_a_checksum_or_is_a_zip():
    files = [file for info in DATASETS.values() for file in info.files]
    assert all(file.checksum or file.path.endswith(".zip") for file in files)
    assert format_download_size(DATASETS["office-caltech"].files) == "up to 108 MB"
