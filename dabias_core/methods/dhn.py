"""Deep Hybrid Networks (chapter 3), and the Deep Belief Network that they modify."""

from itertools import pairwise
from math import log

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.classifiers import build_classifier, build_classifier_stage
from dabias_core.methods.supervised import Supervised
from dabias_core.methods.training import Descent, Losses, Objective, Stage, count_steps, minibatches
from dabias_core.methods.training_data import TrainingData

PRETRAINING_BATCH_SIZE = 100
GAUSSIAN_LEARNING_RATE_DIVISOR = 20  # an RBM with Gaussian visible units diverges at the full rate


def compute_free_energy(
    layer: nn.Linear, visible_bias: Tensor, v: Tensor, is_binary: bool = True
) -> Tensor:
    """Return an RBM's free energy, which is -log p(v) up to a constant.

    Parameters
    ----------
    layer : nn.Linear
        The weights and the hidden bias.
    visible_bias : Tensor of shape (d,)
    v : Tensor of shape (n, d)
        The states of the visible units.
    is_binary : bool
        Whether the visible units are binary, or else Gaussian with variance 1.

    Returns
    -------
    Tensor of shape (n,)
    """
    visible_term = -v @ visible_bias if is_binary else (v - visible_bias).square().sum(1) / 2
    return visible_term - F.softplus(layer(v)).sum(1)


def compute_generalized_kl(mean_activation: Tensor, target: float) -> Tensor:
    """Return the sparsity penalty (3.3) of the units' batch means, (unit_count,).

    The thesis prints it per sample. That drives every activation to `target`, and learns nothing.
    """
    h = mean_activation.float().clamp_min(1e-8)
    return (h * (h / target).log() - h + target).sum()


def sample_bernoulli(probabilities: Tensor) -> Tensor:
    """Draw zeros and ones of the shape and dtype of `probabilities`."""
    uniform = torch.rand_like(probabilities, dtype=torch.float32)
    return (uniform < probabilities).to(probabilities.dtype)


def create_patch_mask(shape: tuple[int, ...], unit_count: int, patch_size: int) -> Tensor:
    """Create M of (3.4), (unit_count, prod(shape)), which is true on each unit's square patch.

    The first patches tile the image, and the others have random positions.
    """
    _, height, width = shape
    position_counts = [max(1, length - patch_size + 1) for length in (height, width)]
    tile_positions = [
        torch.arange(0, count - 1 + patch_size, patch_size).clamp_max(count - 1)
        for count in position_counts
    ]
    random_corners = torch.stack([torch.randint(n, (unit_count,)) for n in position_counts], dim=1)
    corners = torch.cat([torch.cartesian_prod(*tile_positions), random_corners])[:unit_count]
    top, left = corners.T[..., None]
    row_offsets, column_offsets = torch.arange(height) - top, torch.arange(width) - left
    row_mask = (row_offsets >= 0) & (row_offsets < patch_size)  # (unit_count, height)
    column_mask = (column_offsets >= 0) & (column_offsets < patch_size)  # (unit_count, width)
    mask = row_mask[:, None, :, None] & column_mask[:, None, None, :]
    return mask.expand(-1, *shape).flatten(1)


class DBN(Supervised):
    """Sigmoid layers, each pretrained as an RBM, then fine-tuned or given a separate classifier."""

    p: parameters.DBN
    encoder: nn.Sequential
    stage_name = "Fine-tuning"

    def build(self) -> None:
        sizes = (self.inputs, *self.p.hidden[: self.p.depth])
        self.layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
        for layer in self.layers:
            nn.init.zeros_(layer.bias)
        self.encoder = nn.Sequential(
            nn.Flatten(), *(nn.Sequential(layer, nn.Sigmoid()) for layer in self.layers)
        )
        self.classifier = build_classifier(self.p.classifier, sizes[-1], self.classes)

    def stages(self, data: TrainingData) -> list[Stage]:
        """Return layer-wise pretraining (Algorithm 3), and then the supervised stage."""
        p = self.p
        layer_epochs = [p.first_layer_epochs, *[p.upper_layer_epochs] * (len(self.layers) - 1)]
        pretraining = [
            self.create_pretraining_stage(depth, data.x, epochs)
            for depth, epochs in enumerate(layer_epochs)
        ]
        if p.classifier == "finetune":
            return pretraining + super().stages(data)
        return [*pretraining, build_classifier_stage(self, data)]

    def create_pretraining_stage(self, depth: int, x: Tensor, epochs: float) -> Stage:
        """Create the stage that trains layer `depth` on the lower layers' outputs for `x`.

        It minimizes the contrastive divergence (section 2.4.4), with F the free energy:

            L = mean(F(positive_sample) - F(negative_sample))
        """
        layer, lower_layers = self.layers[depth], self.encoder[: depth + 1]
        visible_bias = x.new_zeros(layer.in_features, requires_grad=True)
        is_binary = self.bounded or depth > 0

        def compute_contrastive_divergence(batch: Tensor) -> Losses:
            with torch.no_grad():
                v = lower_layers(batch)  # (n, layer.in_features)
                positive_sample = v = sample_bernoulli(v) if depth else v
                for _ in range(self.p.gibbs_steps):
                    h = sample_bernoulli(layer(v).sigmoid())
                    v = F.linear(h, layer.weight.T, visible_bias)
                    v = v.sigmoid() if is_binary else v
                negative_sample = v
            positive_energy = compute_free_energy(layer, visible_bias, positive_sample, is_binary)
            negative_energy = compute_free_energy(layer, visible_bias, negative_sample, is_binary)
            return {"free-energy gap": (positive_energy - negative_energy).mean()}

        divisor = 1 if is_binary else GAUSSIAN_LEARNING_RATE_DIVISOR
        weights, learning_rate = [*layer.parameters(), visible_bias], self.p.rbm_learning_rate
        optimizer = torch.optim.SGD(weights, learning_rate / divisor, weight_decay=1e-5, fused=True)
        batches = minibatches(PRETRAINING_BATCH_SIZE, x)
        objective = Objective(compute_contrastive_divergence, batches)
        steps = count_steps(epochs, len(x), PRETRAINING_BATCH_SIZE)
        return Descent(f"RBM, layer {depth + 1}", optimizer, [objective], steps)


class SAE(DBN):
    """Pretrains every layer as a sparse autoencoder of its inputs v, with hidden activations h.

    L = mean |decoder(h) - v|^2 / 2 + sparsity_weight * KL(mean(h), sparsity_target)    (3.2)
    """

    p: parameters.SparseLayer

    def create_pretraining_stage(self, depth: int, x: Tensor, epochs: float) -> Stage:
        p, layer, lower_layers = self.p, self.layers[depth], self.encoder[: depth + 1]
        decoder = nn.Linear(layer.out_features, layer.in_features, device=x.device)
        output_activation = nn.Sigmoid() if self.bounded or depth else nn.Identity()
        # An upper layer's inputs are near sparsity_target: start there, without weight decay.
        weight_decay = 0 if depth else p.autoencoder_decay
        if depth:
            for bias in (layer.bias, decoder.bias):
                nn.init.constant_(bias, log(p.sparsity_target / (1 - p.sparsity_target)))

        def compute_losses(batch: Tensor) -> Losses:
            with torch.no_grad():
                v = lower_layers(batch).float()  # (n, layer.in_features)
            h = layer(v).sigmoid()
            squared_weights = layer.weight.square().sum() + decoder.weight.square().sum()
            squared_errors = (output_activation(decoder(h)) - v).square().sum(1)
            divergence = compute_generalized_kl(h.mean(0), p.sparsity_target)
            return {
                "reconstruction": squared_errors.mean() / 2,
                "sparsity": p.sparsity_weight * divergence,
                "weight decay": weight_decay / 2 * squared_weights,
            }

        weights = [*layer.parameters(), *decoder.parameters()]
        optimizer: torch.optim.Optimizer
        if p.autoencoder_optimizer == "lbfgs":
            batch_size = len(x)
            optimizer = torch.optim.LBFGS(
                weights, max_iter=1, max_eval=25, history_size=20, line_search_fn="strong_wolfe"
            )
        else:
            batch_size = PRETRAINING_BATCH_SIZE
            optimizer = torch.optim.Adam(weights, 3e-3, fused=True)
        objective = Objective(compute_losses, minibatches(batch_size, x))
        steps = count_steps(epochs, len(x), batch_size)
        name = f"Sparse autoencoder, layer {depth + 1}"
        return Descent(name, optimizer, [objective], steps, anneal=p.anneal)


class DHN(SAE):
    """Pretrains the first layer as a sparse autoencoder, and the upper layers as RBMs."""

    def create_pretraining_stage(self, depth: int, x: Tensor, epochs: float) -> Stage:
        return (DBN if depth else SAE).create_pretraining_stage(self, depth, x, epochs)


class LocalDBN(DBN):
    """sDBN: each first-layer unit is connected to one patch of the image (3.4)."""

    p: parameters.LocalDBN

    def build(self) -> None:
        super().build()
        layer = self.layers[0]
        layer.weight.data *= create_patch_mask(self.shape, layer.out_features, self.p.patch)

    def stages(self, data: TrainingData) -> list[Stage]:
        weight = self.layers[0].weight
        mask = (weight != 0).to(weight.dtype)
        weight.register_hook(lambda gradient: gradient * mask)  # masked weights stay zero
        return super().stages(data)


class LocalDHN(LocalDBN, DHN):
    """sDHN: the patch connections of sDBN, with the pretraining of DHN."""

    p: parameters.LocalSparseLayer
