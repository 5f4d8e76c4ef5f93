"""Write a small store with a released dabias, and record what its runs predicted.

Usage: PYTHONPATH=RELEASED_CHECKOUT python write_store.py OUTPUT.tar.xz

It uses the names of release 1.0.0. An archive is written once per released store format and is
never regenerated. All inputs are synthetic.
"""

import json
import os
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from dabias_core.experiment import importing
from dabias_core.experiment.requests import obstacle
from PIL import Image, ImageDraw

from dabias_core import api
from dabias_core.catalog.imports import Import
from dabias_core.store.home import Store

DOMAINS = ("north", "south", "west")
SMALL_SETTINGS = {"channels": "2,2,2", "components": 3, "atoms": 6, "iterations": 2}
rng = np.random.default_rng(0)


def make_table(row_count, offset):
    labels = np.arange(row_count) % 3
    values = 3 * np.eye(4)[labels] + rng.normal(size=(row_count, 4)) + offset
    table = pd.DataFrame(values * [1, 50, 0.01, 5] + 100, columns=["load", "speed", "wear", "heat"])
    return table.round(4).assign(label=np.array(["ok", "worn", "fault"])[labels])


def write_photos(directory, photo_count, brightness):
    for index in range(photo_count):
        class_name = ("box", "disc")[index % 2]
        color = tuple(rng.integers(brightness, brightness + 40, 3).tolist())
        canvas = ImageDraw.Draw(image := Image.new("RGB", (48, 32), color))
        left, top = rng.integers(2, 12, 2)
        draw_shape = canvas.ellipse if class_name == "disc" else canvas.rectangle
        draw_shape((left, top, left + 18, top + 18), fill=(255, 255, 120 * (index % 2)))
        (directory / class_name).mkdir(parents=True, exist_ok=True)
        image.save(directory / class_name / f"{index}.png")


def write_encoder(directory):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, image_size=28,
        initializer_range=0.2,
    )  # fmt: skip
    transformers.Dinov2Model(config).save_pretrained(directory)
    processor = {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 32},
        "crop_size": {"height": 28, "width": 28},
    }
    (directory / "preprocessor_config.json").write_text(json.dumps(processor))


def train_run(dataset_name, info, new_data, **overrides):
    fields = info.parameters.model_fields
    settings = {name: value for name, value in SMALL_SETTINGS.items() if name in fields}
    settings |= {name: 20 for name in fields if name.endswith("epochs")}
    if "hidden" in fields:
        settings["hidden"] = "4,4,4" if "depth" in fields else 4
    run = api.run(dataset_name, DOMAINS[:2], DOMAINS[2], info.name, settings=settings | overrides)
    dataset = api.load(dataset_name).for_method(info)
    inputs = dataset.inputs(run.request.task, dataset.examples(DOMAINS[2], 4))
    return run.id, {
        "new_data": new_data,
        "predicted": api.predict(run, new_data)[0]["predicted"].tolist(),
        "target_scores": api.model(run)(torch.from_numpy(inputs)).tolist(),
    }


def write_store():
    for index, domain in enumerate(DOMAINS):
        make_table(48, index / 2).to_csv(f"{domain}.csv", index=False)
        write_photos(Path("photos", domain), 12, 30 + 25 * index)
    make_table(12, 1).to_csv("new.csv", index=False)
    write_photos(Path("new"), 8, 80)
    write_encoder(Path("encoder"))
    api.add("table", [f"{domain}.csv" for domain in DOMAINS])
    api.add("pixels", "photos", encoder="pixels")
    # `api.add` would record the encoder's absolute path, and the archive could not be moved.
    request = Import(name="encoded", paths=(), encoder="encoder").at(["photos"])
    importing.add(Store(), request, lambda *_: None)

    table, infos = api.load("table"), {info.name: info for info in api.methods()}
    task = table.task(DOMAINS[:2], DOMAINS[2])
    runs = [
        train_run("table", i, "new.csv") for i in infos.values() if not obstacle(table, task, i)
    ]
    runs += [train_run("pixels", i, "new") for i in infos.values() if i.sees_pixels]
    runs += [train_run("pixels", infos[name], "new") for name in ("auto", "unadapted")]
    runs += [train_run("encoded", infos[name], "new") for name in ("logistic", "auto", "drcn")]
    runs += [train_run("table", infos["sca"], "new.csv", classifier=c) for c in ("1nn", "svm")]
    runs += [train_run("table", infos["logistic"], "new.csv", target_labels=2, validation=0.2)]
    embedding = api.embed(runs[0][0], "pca", points=40).points
    audit = api.audit("table", DOMAINS[:2], DOMAINS[2])
    splits = [{"source": DOMAINS[0], "target": DOMAINS[2]}]
    spec = {"dataset": "table", "tasks": splits, "methods": ["meda"], "seeds": 2, "trials": 2}
    sweep = api.sweep(spec)
    expected = {
        "listing": api.runs(),
        "runs": dict(runs),
        "embedding": {"run_id": runs[0][0], "x": embedding["x"].tolist()},
        "audit": audit.model_dump(mode="json"),
        "sweep": {"spec": spec, "accuracy": {row.label: row.accuracy.mean for row in sweep.rows}},
    }
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    archive_path = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        os.environ["DABIAS_HOME"] = "store"
        write_store()
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("store", "encoder", "new", "new.csv", "expected.json"):
                archive.add(name, filter=lambda item: None if "signals" in item.name else item)
