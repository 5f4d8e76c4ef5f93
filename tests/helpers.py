"""Synthetic data, short requests and process utilities that the tests share."""

import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import psutil
from PIL import Image, ImageDraw
from scipy.io import savemat
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from dabias_core import api
from dabias_core.catalog.methods import METHODS
from dabias_core.datasets.storage import save_dataset
from dabias_core.experiments.requests import make_request, select_active_settings
from dabias_core.jobs import foreground, queue

ENDLESS_SETTINGS = {"epochs": 100_000}
SHORT_SETTINGS = {"pretraining_epochs": 1, "iterations": 3}


def make_short_request(dataset, method, effort="quick", seed=0, epochs=12, **settings):
    """Build a request on the `small_digits` dataset that trains in about a second."""
    fields = METHODS[method].parameters.model_fields
    short = {name: epochs for name in fields if name.endswith("epochs")}
    short |= {name: size for name, size in SHORT_SETTINGS.items() if name in fields}
    task = dataset.make_task(["0", "15"], "30")
    active = select_active_settings(dataset, task, method, effort, short | settings)
    return make_request(dataset, task, method, effort, seed, active | settings)


def train_run(store, dataset, request):
    save_dataset(store, dataset)
    run = queue.enqueue_run(store, request, "cpu")
    foreground.run_job(store, run.id)
    return run


def wait_until(condition, timeout=300):
    """Poll `condition` and return its first truthy value. `timeout` only prevents a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.05)
    return value


def compute_reference_kernel(a, b, width):
    return np.exp(-cdist(a, b, "sqeuclidean") / width)


def assert_same_axes(actual, expected):
    """Assert that the columns are equal up to sign."""
    np.testing.assert_allclose(actual * np.sign((actual * expected).sum(0)), expected, atol=1e-5)


def write_msrc_voc(path, seed=0):
    """Write 60 synthetic histograms per domain in the file format of `msrc-voc`."""
    rng, labels = np.random.default_rng(seed), np.arange(60) % 6
    arrays = {}
    for side in ("src", "tar"):
        counts = rng.poisson(2 + (np.arange(240) % 6 == labels[:, None]))
        arrays |= {f"X_{side}": counts, f"Y_{side}": labels[:, None] + 1}
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {name: csc_array(array.astype(float)) for name, array in arrays.items()})
    return path


@contextmanager
def serve_directory(directory):
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


SHAPES = {"disc": "ellipse", "square": "rectangle", "étoile filante": "line"}


def draw_shape_photo(shape, seed, size=(64, 48)):
    """Draw a shape of random position and color on a textured background, distinct per seed."""
    rng, (width, height) = np.random.default_rng(seed), size
    background = Image.fromarray(rng.integers(60, 140, (6, 8, 3), np.uint8)).resize(size)
    noise = rng.integers(0, 30, (height, width, 1), np.uint8)
    image = Image.fromarray(np.array(background) + noise)
    box = (np.array([0.2, 0.2, 0.8, 0.8]) + rng.uniform(-0.06, 0.06, 4)) * (size * 2)
    fill = tuple(rng.integers(200, 256, 3).tolist())
    getattr(ImageDraw.Draw(image), SHAPES[shape])(box.tolist(), fill=fill, width=5)
    return image


def write_photos(directory, count=8, first_seed=0, flat=False, transform=lambda image: image):
    """Write `count` photos per shape (a number, or one each), in class directories or `flat`."""
    counts = np.broadcast_to(count, len(SHAPES))
    for seed, shape in enumerate(np.repeat(list(SHAPES), counts), start=first_seed):
        path = (directory if flat else directory / shape) / f"photo {seed}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        transform(draw_shape_photo(shape, seed)).save(path)
    return directory


def darken_image(image):
    return image.point(lambda value: value * 0.55)


def make_blobs(rng, count, class_weights=(1, 1, 1), shift=0.0, std=0.8):
    """Sample three Gaussian classes in 12 dimensions. `shift` moves them toward the first."""
    y = rng.choice(3, count, p=np.divide(class_weights, sum(class_weights)))
    x = 4 * np.eye(12)[y] + std * rng.normal(size=(count, 12))
    return x + shift * np.eye(12)[0] - shift * np.eye(12)[1], y


def import_blobs(names=("near", "twin", "far")):
    rng = np.random.default_rng(0)
    shifts = dict(zip(names, (0, 0, 2.5), strict=True))
    api.add("blobs", {name: make_blobs(rng, 400, shift=s, std=1.1) for name, s in shifts.items()})
    return api.load("blobs")


def list_store_processes(store):
    """Return the store's supervisor, its training worker, and then its other children."""
    (supervisor,) = (p for p in psutil.Process().children() if str(store.home) in p.cmdline())
    children = sorted(
        supervisor.children(), key=lambda p: ("spawn_main" not in " ".join(p.cmdline()), p.pid)
    )
    return [supervisor, *children]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def truncate_file(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
