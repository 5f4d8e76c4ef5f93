"""Class mode on a real server, directly and behind a reverse proxy."""

import re
import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from benchmarks.harness import ROOT, new_page, run_dashboard
from dabias_core import api
from dabias_core.experiments.requests import make_request
from dabias_core.jobs import queue
from tests.browser_helpers import serve_store
from tests.helpers import ENDLESS_SETTINGS, import_blobs, wait_until

PUBLIC_NAME = "class.localhost"  # browsers resolve it to loopback themselves


def test_two_visitors_share_jobs_and_see_neither_private_data_nor_paths(store, browser, page):
    dataset = import_blobs()
    private_request = make_request(
        dataset, dataset.make_task(["near"], "far"), "nn", settings=ENDLESS_SETTINGS
    )
    with serve_store(store, class_mode=True) as url:
        with pytest.raises(HTTPError, match="403") as error:
            urlopen(Request(f"{url}/_stcore/upload_file/a/b", b"x", method="PUT"))
        assert b"class mode" in error.value.read()
        queue.enqueue_run(store, private_request)  # it blocks the training queue

        other_page, frames = new_page(browser), []
        page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
        api.share("blobs")
        page.goto(f"{url}/datasets?dataset=blobs")
        expect(page.get_by_text("1,200 rows in 3 domains")).to_be_visible()
        expect(page.locator(f".st-key-job-sidebar-{private_request.id}")).to_be_visible()
        api.share("blobs", False)  # the job leaves the sidebar's list, which reruns the page
        expect(page.get_by_text("The dataset 'blobs' is unavailable")).to_be_visible()
        for tab in (page, other_page):
            tab.goto(f"{url}/train")
            tab.locator(".st-key-train button").click()
            expect(tab.get_by_role("button", name="Cancel")).to_have_count(2)
        assert len(store.jobs.list_active()) == 3
        assert not re.search("blobs|near to far", page.inner_text("body"))
        assert not page.locator(
            f"[class*='{private_request.id}']"
        ).count()  # it has no row in any list

        page.reload()
        page.get_by_role("button", name="Cancel").first.click()
        expect(page.get_by_role("button", name="Cancel")).to_have_count(1)
        assert len(store.jobs.list_active()) == 3
        other_page.get_by_role("button", name="Cancel").first.click()
        wait_until(lambda: len(store.jobs.list_active()) == 2)
        other_page.close()

        page.goto(f"{url}/datasets")
        page.get_by_role("tab", name="Your own data").click()
        expect(page.get_by_text("the server's owner adds data")).to_be_visible()
        assert any(b"adds data" in frame for frame in frames)
        assert not any(str(path).encode() in b"".join(frames) for path in (ROOT, store.home))


def copy_stream(source, destination, rewrite=bytes):
    with suppress(OSError):
        while data := source.recv(65536):
            destination.sendall(rewrite(data))
        destination.shutdown(socket.SHUT_WR)


@contextmanager
def run_reverse_proxy(upstream_port, replace_host):
    """Relay HTTP and WebSocket connections on loopback, and yield the proxy's port."""

    def rewrite(data):
        header = b"\r\nHost: 127.0.0.1:%d" % upstream_port
        return re.sub(rb"\r\nHost: [^\r]+", header, data) if replace_host else data

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", upstream_port)) as upstream:
                arguments = (self.request, upstream, rewrite)
                threading.Thread(target=copy_stream, args=arguments, daemon=True).start()
                copy_stream(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def test_a_public_name_serves_class_mode_through_a_reverse_proxy(store, browser):
    import_blobs()
    api.share("blobs")
    command = [sys.executable, "-m", "dabias_core"]
    with run_dashboard(
        store, dabias=command, serve_options=[f"--public-name={PUBLIC_NAME}"]
    ) as url:
        for replace_host in (False, True):
            with run_reverse_proxy(urlsplit(url).port, replace_host) as port:
                page = new_page(browser)
                page.goto(f"http://{PUBLIC_NAME}:{port}/datasets?dataset=blobs&look=Counts")
                with page.expect_download():  # a backend operation that class mode allows
                    page.get_by_role("button", name="Data").click()
                page.get_by_role("tab", name="Your own data").click()
                expect(page.get_by_text("the server's owner adds data")).to_be_visible()
                page.close()
