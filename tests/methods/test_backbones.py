"""Every network objective runs on every backbone, and on a user's own module."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn

from dabias_core.catalog.methods import METHODS
from dabias_core.errors import DabiasError
from dabias_core.methods.batch_norm import BatchNormNet
from dabias_core.methods.fitting import Callback, fit_method
from dabias_core.nn.backbones import BACKBONES, Backbone, ModuleBackbone
from dabias_core.nn.seeding import use_seed
from tests.synthetic_tasks import make_task

SETTINGS = {
    "channels": (8, 16, 16),
    "hidden": 32,
    "epochs": 10,
    "batch_size": 40,
    "learning_rate": 0.005,
}
# Each objective, with the name of the loss that it adds.
OBJECTIVES = {
    "convnet": "classification",
    "convnet-bn": "classification",
    "drcn": "reconstruction",
    "reversegrad": "domain",
    "ddc": "MMD",
    "dan": "MMD",
    "adabn": "classification",
    "deep-coral": "CORAL",
    "fixmatch": "consistency",
    "mixup": "classification",
    "groupdro": "classification",
    "irm": "invariance",
}


class ResidualNetwork(nn.Module):
    """A user's module: it is not sequential, has a scalar parameter, and returns feature maps."""

    def __init__(self):
        super().__init__()
        self.stem, self.branch = nn.Conv2d(1, 6, 3, stride=2), nn.Conv2d(6, 6, 1)
        self.normalization, self.gain = nn.BatchNorm2d(6), nn.Parameter(torch.tensor(0.5))

    def forward(self, x):
        x = self.normalization(self.stem(x)).relu_()
        return x + self.gain * self.branch(x)


class LossNameRecorder(Callback):
    def on_fit_start(self, state):
        self.loss_names, self.initial_encoder = set(), deepcopy(state.model.encoder)

    def on_step_end(self, state, step):
        self.loss_names |= set(step.losses)


@pytest.fixture
def module():
    with use_seed(0):
        return ResidualNetwork()


def compute_source_accuracy(model, data):
    return (model.map_by_domain(model, data.x, False).argmax(1) == data.y).float().mean()


@pytest.mark.parametrize("backbone", [*BACKBONES, "module"])
@pytest.mark.parametrize("method", OBJECTIVES)
def test_objective_trains_the_given_backbone(method, backbone, module):
    data, recorder = make_task("images").data, LossNameRecorder()
    argument = module if backbone == "module" else backbone
    # In 60 steps, the default weight of DRCN's reconstruction would delay its classifier.
    settings = SETTINGS | {"trade_off": 0.9} if method == "drcn" else SETTINGS
    model = fit_method(method, data, settings, backbone=argument, callbacks=[recorder])
    assert type(model.encoder) is BACKBONES.get(backbone, ModuleBackbone)
    assert OBJECTIVES[method] in recorder.loss_names
    weights = zip(model.encoder.parameters(), recorder.initial_encoder.parameters(), strict=True)
    assert not any(torch.equal(trained, initial) for trained, initial in weights)
    assert compute_source_accuracy(model, data) > 0.6  # chance is 1/3


@pytest.mark.parametrize("method", OBJECTIVES)
def test_objective_trains_a_module_on_feature_vectors(method):
    data = make_task("mean shift").data
    with use_seed(0):
        module = nn.Sequential(nn.Linear(12, 10), nn.BatchNorm1d(10), nn.ReLU())
    model = fit_method(method, data, SETTINGS, backbone=module)
    assert compute_source_accuracy(model, data) > 0.6


def test_module_is_copied_and_its_frozen_weights_are_kept(module):
    module.eval().stem.requires_grad_(False)
    initial_state = deepcopy(module.state_dict())
    model = fit_method("adabn", make_task("images").data, SETTINGS, backbone=module)
    torch.testing.assert_close(module.state_dict(), initial_state, rtol=0, atol=0)
    assert torch.equal(model.encoder.module.stem.weight, module.stem.weight)
    assert not torch.equal(model.encoder.module.branch.weight, module.branch.weight)


def test_adabn_normalizes_each_domain_in_a_module(module):
    data = make_task("images").data
    model = fit_method("adabn", data, SETTINGS, backbone=module)
    layers = nn.Sequential(model.encoder.module.stem, model.encoder.module.normalization)
    for x, is_target in ((data.x, False), (data.target, True)):
        means = model.map_by_domain(layers, x, is_target).mean((0, 2, 3))
        torch.testing.assert_close(means, layers[1].bias)
    assert not model.explanation


def test_adabn_without_batch_normalization_equals_its_baseline_and_explains_it():
    data = make_task("images").data
    adabn, baseline = (
        fit_method(name, data, SETTINGS, backbone="mlp") for name in ("adabn", "convnet-bn")
    )
    assert torch.equal(adabn(data.target), baseline(data.target))
    assert "no batch normalization layers" in adabn.explanation


def test_named_layers_of_a_module_precede_its_features(module):
    x, backbone = torch.randn(5, 1, 8, 8), ModuleBackbone(module, (1, 8, 8), ["normalization"])
    expected = [module.normalization(module.stem(x)), module(x).flatten(1)]
    torch.testing.assert_close(backbone.extract_layers(x), expected)
    model = fit_method("dan", make_task("images").data, SETTINGS, backbone=backbone)
    shapes = [tuple(z.shape[1:]) for z in model.compute_activations(x)]
    assert shapes == [(6, 3, 3), (54,), (3,)]


@pytest.mark.parametrize("shape", [(1, 1, 7), (1, 8, 8), (3, 21, 38)])
@pytest.mark.parametrize("name", BACKBONES)
def test_backbone_and_decoder_shapes(name, shape):
    backbone, x = BACKBONES[name](shape, (2, 3, 4), 5).eval(), torch.rand(2, *shape)
    assert backbone(x).shape == (2, backbone.feature_count)
    assert torch.equal(backbone.extract_layers(x)[-1], backbone(x))
    assert backbone.build_decoder()(backbone(x)).shape == x.shape


def test_backbone_subclass_needs_only_its_sizes_and_forward():
    class ColumnMeans(Backbone):
        input_shape, feature_count = (1, 8, 8), 8

        def forward(self, x):
            return x.mean((1, 2))

    data = make_task("images").data
    model = fit_method("drcn", data, SETTINGS, backbone=ColumnMeans())
    assert model.decoder(model.encoder(data.x)).shape == (240, 1, 1, 8, 8)


class SequentialPlugin(BatchNormNet):
    def build(self):
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(self.inputs, 8))
        self.classifier = nn.Linear(8, self.classes)


def test_plugin_may_build_its_own_sequential_encoder():
    info = replace(METHODS["convnet-bn"], implementation=f"{__name__}:SequentialPlugin")
    data = make_task("images").data
    model = fit_method(info, data, SETTINGS)
    assert compute_source_accuracy(model, data) > 0.6
    assert "encoder.1.weight" in model.state_dict()
    assert model.estimate_workspace(100) == 0


@pytest.mark.parametrize(
    ("method", "backbone", "message"),
    [
        ("ddc", "convnets", "no backbone 'convnets'; did you mean 'convnet'"),
        ("ddc", nn.Conv2d(3, 4, 3), r"backbone=Conv2d fails on samples of shape \(1, 8, 8\)"),
        ("ddc", nn.MaxPool2d(2, return_indices=True), "backbone=MaxPool2d returns a tuple"),
        ("ddc", BACKBONES["mlp"]((1, 4, 4), (1, 1, 1), 2), r"input_shape=\(1, 4, 4\)"),
        ("sca", "mlp", "backbone='mlp' was given, but method='sca'"),
        ("scae", "convnet-bn", "use backbone='convnet' or 'mlp'"),
    ],
)
def test_invalid_backbone_is_refused(method, backbone, message):
    with pytest.raises(DabiasError, match=message):
        fit_method(method, make_task("images").data, backbone=backbone)
