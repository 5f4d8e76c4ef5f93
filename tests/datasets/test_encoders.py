"""Pretrained encoders: features per architecture, pinning, and the Hub, mocked on loopback."""

import hashlib
import json
import threading
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants as hub_constants
from huggingface_hub import hf_api
from PIL import ImageOps
from safetensors.torch import load_file, save_file

from dabias_core import api
from dabias_core.datasets.importers.images.encoders import create_encoder
from dabias_core.errors import DabiasError
from tests.helpers import draw_shape_photo, write_photos
from tests.test_released import EXPECTED, LISTING, extract_archive

IMAGE_SIZE = 32
TRANSFORMER = {
    "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2,
    "patch_size": 8, "initializer_range": 0.2,
}  # fmt: skip
VIT = TRANSFORMER | {"image_size": IMAGE_SIZE}
TEXT = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
NORMALIZATION = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4], "resample": 3}
CROPPING = {"size": {"shortest_edge": 40}, "crop_size": {"height": IMAGE_SIZE, "width": IMAGE_SIZE}}
RESIZING = {"size": {"height": IMAGE_SIZE, "width": IMAGE_SIZE}}
SWIN = {"image_size": IMAGE_SIZE, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 24], "depths": [1, 1]}
# Model class: (its config, processor class, the processor's settings, the reference output).
ARCHITECTURES = {
    "Dinov2Model": (VIT, "Bit", CROPPING, "class_token"),
    "DINOv3ViTModel": (VIT, "DINOv3ViT", RESIZING, "class_token"),
    "ViTForImageClassification": (VIT, "ViT", RESIZING, "class_token"),
    "ViTMAEModel": (VIT, "ViT", RESIZING, "class_token"),
    "SwinModel": (SWIN, "ViT", RESIZING, "pooler"),
    "SiglipModel": ({"vision_config": VIT, "text_config": TEXT}, "Siglip", RESIZING, "pooler"),
    "CLIPModel": ({"vision_config": VIT, "text_config": TEXT}, "CLIP", CROPPING, "pooler"),
    "ResNetModel": (RESNET, "ConvNext", {"size": IMAGE_SIZE, "crop_pct": 0.8}, "pooler"),
}


def write_encoder(directory, architecture="Dinov2Model", seed=0, dtype=torch.float32):
    model_settings, processor, processor_settings, _ = ARCHITECTURES[architecture]
    model_class = getattr(transformers, architecture)
    torch.manual_seed(seed)
    model = model_class(model_class.config_class(**model_settings)).eval().to(dtype)
    model.save_pretrained(directory)
    settings = {"image_processor_type": f"{processor}ImageProcessor"} | processor_settings
    (directory / "preprocessor_config.json").write_text(json.dumps(settings | NORMALIZATION))
    return model.float()


@torch.no_grad()
def compute_reference_features(model, image, output_name):
    pixels = np.array(image.resize((IMAGE_SIZE, IMAGE_SIZE))) / 255
    pixels = (pixels - NORMALIZATION["image_mean"]) / NORMALIZATION["image_std"]
    model.config.mask_ratio = 0.0
    backbone = getattr(model, "vision_model", getattr(model, "vit", model))
    output = backbone(torch.tensor(pixels).permute(2, 0, 1)[None].float())
    return (output.pooler_output if output_name == "pooler" else output[0][:, 0]).flatten()


def assert_same_direction(features, expected):
    assert torch.cosine_similarity(torch.tensor(features).flatten(), expected, 0) > 0.999


@pytest.fixture
def image_root(store, tmp_path):
    write_photos(tmp_path / "photos/train")
    write_photos(tmp_path / "photos/prod", first_seed=100, flat=True)
    return tmp_path / "photos"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_features_equal_the_reference_output_on_the_uncropped_image(tmp_path, architecture):
    model, image = write_encoder(tmp_path, architecture), draw_shape_photo("disc", 0)
    encoder = create_encoder(str(tmp_path))
    expected = compute_reference_features(model, image, ARCHITECTURES[architecture][3])
    assert_same_direction(encoder([image]), expected)
    np.testing.assert_array_equal(encoder([image]), encoder([image]))


def test_black_border_changes_the_imported_features(image_root, tmp_path):
    write_encoder(tmp_path / "encoder")
    images = [draw_shape_photo("disc", seed, (128, 96)) for seed in range(8)]
    framed = [ImageOps.expand(ImageOps.crop(image, 4), 4) for image in images]
    data = {"original": np.array(images), "framed": np.array(framed)}
    api.add("frames", data, encoder=str(tmp_path / "encoder"))
    original_features, framed_features = np.split(api.load("frames").features, 2)
    assert np.abs(original_features - framed_features).max((1, 2, 3)).min() > 0.05


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_checkpoints_are_read(tmp_path, dtype):
    model, image = write_encoder(tmp_path, "ResNetModel", dtype=dtype), draw_shape_photo("disc", 0)
    expected = compute_reference_features(model, image, "pooler")
    assert_same_direction(create_encoder(str(tmp_path))([image]), expected)


def test_siglip2_with_variable_resolution_is_read(tmp_path):
    torch.manual_seed(0)
    config = transformers.Siglip2Config(text_config=TEXT, vision_config=TRANSFORMER)
    (model := transformers.Siglip2Model(config).eval()).save_pretrained(tmp_path)
    processor = transformers.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    processor.save_pretrained(tmp_path)
    images = [draw_shape_photo("disc", 0)]
    with torch.no_grad():
        output = model.get_image_features(**processor(images, return_tensors="pt"))
    assert_same_direction(create_encoder(str(tmp_path))(images), output.pooler_output[0])


def rename_weights(directory):
    weights = load_file(directory / "model.safetensors")
    renamed = {f"module.{name}": tensor.clone() for name, tensor in weights.items()}
    save_file(renamed, directory / "model.safetensors", {"format": "pt"})


def widen_config(directory):
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"hidden_size": 32}))


def convert_to_timm(directory):
    (directory / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    (directory / "preprocessor_config.json").unlink()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (rename_weights, "weights do not match config.json"),
        (widen_config, "weights do not match config.json"),
        (convert_to_timm, "timm"),
        (lambda directory: (directory / "model.safetensors").write_text("x"), "SafetensorError"),
    ],
)
def test_unusable_checkpoint_is_rejected_with_the_cause(image_root, tmp_path, corrupt, message):
    write_encoder(tmp_path / "encoder")
    corrupt(tmp_path / "encoder")
    with pytest.raises(DabiasError, match=message):
        api.add("mine", image_root, encoder=str(tmp_path / "encoder"))


def test_changed_directory_is_rejected_until_it_is_restored(image_root, tmp_path):
    write_encoder(directory := tmp_path / "encoder")
    api.add("mine", image_root, encoder=str(directory))
    run = api.run("mine", "train", "prod", "logistic")
    expected = api.predict(run, image_root / "prod")[0]
    write_encoder(directory, seed=1)
    with pytest.raises(DabiasError, match="has changed since 'mine' was imported"):
        api.predict(run, image_root / "prod")
    write_encoder(directory)
    assert api.predict(run, image_root / "prod")[0].equals(expected)


def test_changed_encoder_of_a_released_import_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("DABIAS_HOME", str(extract_archive(tmp_path)))
    (run_id,) = (
        run_id
        for run_id, row in LISTING.items()
        if (row["dataset"], row["method"]) == ("encoded", "logistic")
    )
    weights_file = tmp_path / "encoder/model.safetensors"
    original = {name: tensor.clone() for name, tensor in load_file(weights_file).items()}

    def predict_with_noise(std):
        torch.manual_seed(0)
        weights = {
            name: tensor + std * torch.randn_like(tensor) for name, tensor in original.items()
        }
        save_file(weights, weights_file, {"format": "pt"})
        with chdir(tmp_path):
            return api.predict(run_id, "new")[0]["predicted"].tolist()

    with pytest.raises(DabiasError, match="has changed"):
        predict_with_noise(1)
    assert predict_with_noise(0) == EXPECTED["runs"][run_id]["predicted"]
    with pytest.raises(DabiasError, match="has changed"):  # the first use has pinned it
        predict_with_noise(1e-4)


class HubHandler(BaseHTTPRequestHandler):
    """Serves `server.commits`, the last of which is main, as the repository `org/model`."""

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        parts = path.split("/")
        commit = next((part for part in parts if part in hub.commits), list(hub.commits)[-1])
        files, status, headers = hub.commits[commit], 200, {"X-Repo-Commit": commit}
        if "org/model" not in path:
            status, body, headers = 404, b"", {"X-Error-Code": "RepoNotFound"}
        elif "tree" in parts:
            tree = [
                {"type": "file", "path": name, "size": len(files[name]), "oid": "0"}
                for name in files
            ]
            body = json.dumps(tree).encode()
        elif "api" in parts:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "org/model", "sha": commit, "siblings": siblings}).encode()
        elif hub.gated:
            status, body, headers = 401, b"", {"X-Error-Code": "GatedRepo"}
        else:
            body = files[parts[-1]]
        self.send_response(status)
        headers |= {"Content-Length": str(len(body)), "ETag": hashlib.sha256(body).hexdigest()}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class MockHub(ThreadingHTTPServer):
    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.directory, self.commits, self.requests, self.gated = directory, {}, [], False

    def push_commit(self):
        write_encoder(self.directory, seed=len(self.commits))
        commit = str(len(self.commits)) * 40
        self.commits[commit] = {path.name: path.read_bytes() for path in self.directory.iterdir()}
        return commit


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with MockHub(tmp_path / "repository") as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(hub_constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(hub_constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(hub_constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hub_constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(hub_constants, "HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        server.push_commit()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_hub_model_is_pinned_and_read_from_the_cache(image_root, hub, tmp_path, monkeypatch):
    (first_commit,) = hub.commits
    manifest = api.add("mine", image_root, encoder="org/model")
    assert manifest.recipe.encoder_config.revision == first_commit
    run, request_count = api.run("mine", "train", "prod", "logistic"), len(hub.requests)
    expected = api.predict(run, image_root / "train")[0]
    api.add("again", image_root, encoder="org/model")
    assert len(hub.requests) == request_count

    second_commit = hub.push_commit()
    monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(tmp_path / "empty cache"))
    assert create_encoder("org/model").config.revision == second_commit
    assert api.predict(run, image_root / "train")[0].equals(expected)


def test_pickled_weights_are_rejected_after_one_request(hub):
    (files,) = hub.commits.values()
    files["pytorch_model.bin"] = files.pop("model.safetensors")
    with pytest.raises(DabiasError, match=r"no model\.safetensors"):
        create_encoder("org/model")
    assert hub.requests == ["/api/models/org/model"]


def test_gated_and_unknown_models_have_distinct_error_messages(hub):
    hub.gated = True
    with pytest.raises(DabiasError, match=r"it is gated; .* `hf auth login`"):
        create_encoder("org/model")
    with pytest.raises(DabiasError, match="check the name"):
        create_encoder("org/misspelled")


def test_unreachable_hub_is_not_retried(hub, monkeypatch):
    connections = []
    monkeypatch.setattr(HubHandler, "handle", lambda handler: connections.append(handler))
    with pytest.raises(DabiasError, match="not cached, and the Hugging Face Hub is unreachable"):
        create_encoder("org/model")
    assert len(connections) == 1
