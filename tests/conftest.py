import re
import shlex
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import settings

from benchmarks.harness import launch_chromium, new_page
from dabias_core.cli.commands import main
from dabias_core.datasets.builtin import rotated_digits
from dabias_core.datasets.dataset import Dataset, DomainArrays
from dabias_core.datasets.pixels import to_uint8_image
from dabias_core.jobs import lifecycle
from dabias_core.store.home import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
LONGEST_FILES = re.compile("lessons|contract|browser")


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    """Mark browser tests. Start the longest files first, since each file goes to one worker."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
    items.sort(key=lambda item: not LONGEST_FILES.search(item.path.name))


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty default store. Its background processes are stopped afterward."""
    monkeypatch.setenv("DABIAS_HOME", str(tmp_path / "a störe"))
    store = Store()
    yield store
    lifecycle.stop_all_jobs(store)


@pytest.fixture(scope="session")
def small_digits():
    """Three angles of rotated-digits, with 300 training and 100 test images each."""
    domains = {}
    for name, domain in list(rotated_digits.build_domains().items())[:3]:
        rows = np.r_[np.flatnonzero(~domain.test)[:300], np.flatnonzero(domain.test)[:100]]
        domains[name] = domain.select_rows(rows)
    return Dataset.from_domains("rotated-digits", list("0123456789"), domains)


@pytest.fixture(scope="session")
def small_vectors(small_digits):
    """The same digits as z-scored vectors, with nothing held out."""
    domains = {}
    for name in small_digits.domain_names:
        rows = small_digits.get_split_indices([name], test=False)
        x = small_digits.images[rows].reshape(300, 1, 1, -1)[..., :250].astype(np.float32)
        features, all_rows = (x - x.mean()) / x.std(), np.ones(300, bool)
        images = to_uint8_image(features, bounded=False)[:, 0]
        domains[name] = DomainArrays(
            images,
            small_digits.labels[rows],
            all_rows,
            small_digits.origins[rows],
            all_rows,
            features,
        )
    return Dataset.from_domains("rotated-digits", small_digits.classes, domains)


@pytest.fixture
def gaussian_clusters():
    rng = np.random.default_rng(0)
    domains, y = np.repeat([0, 1, 2], [30, 20, 25]), rng.integers(4, size=75)
    x = rng.normal(size=(75, 6)) + np.eye(6)[y] * 2 + domains[:, None] * 0.5
    return x, y, domains, rng.normal(size=(9, 6))


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser tab, checked afterward for script errors, error notices and external requests."""
    page, hosts, errors = new_page(browser), set(), []
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    text = page.inner_text("body")
    page.close()
    assert hosts - {None} == {"127.0.0.1"}
    assert not errors
    assert not re.search("Traceback|could not be drawn", text)


@pytest.fixture
def run_cli(store, capsys, monkeypatch, tmp_path):
    """A function that runs a command line, and returns its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["dabias", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command
