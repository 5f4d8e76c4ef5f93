"""Domain Adaptive Neural Networks (chapter 4), and their source-only baseline."""

from torch import Tensor, nn

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.pretraining import create_denoising_stages
from dabias_core.methods.supervised import Supervised
from dabias_core.methods.training import Losses, Objective, Stage, joint, minibatches
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.kernels import compute_median_squared_distance
from dabias_core.nn.mmd import compute_squared_mmd

MAX_MMD_BATCH_SIZE = 2048  # caps a full-batch MMD, whose memory is quadratic in the sample count


class NN(Supervised):
    """One hidden layer of ReLUs, with dropout."""

    p: parameters.NN
    encoder: nn.Sequential

    def build(self) -> None:
        p = self.p
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(self.inputs, p.hidden), nn.ReLU())
        self.classifier = nn.Sequential(nn.Dropout(p.dropout), nn.Linear(p.hidden, self.classes))


class DaNN(NN):
    """Penalizes the MMD of the hidden layer's pre-activations q = W x + b, (n, hidden).

    L = L_classification + mmd_weight * MMD^2(q_source, q_target)    (4.1)
    """

    p: parameters.DaNN

    def epoch(self, data: TrainingData, source: Objective, steps: int) -> list[Objective]:
        p, linear_layer = self.p, self.encoder[:-1]
        bandwidth = 2 * compute_median_squared_distance(data.pool_inputs().flatten(1))
        is_joint = p.schedule == "joint"

        def compute_mmd_loss(x_source: Tensor, x_target: Tensor) -> Losses:
            q_source, q_target = linear_layer(x_source), linear_layer(x_target)
            # On full batches with equal means, the unbiased estimate would reward high variance.
            squared_mmd = compute_squared_mmd(q_source, q_target, bandwidth, unbiased=is_joint)
            return {"MMD": p.mmd_weight * squared_mmd}

        size = p.batch_size if is_joint else MAX_MMD_BATCH_SIZE
        pairs = zip(minibatches(size, data.x), minibatches(size, data.target), strict=True)
        mmd = Objective(compute_mmd_loss, (s + t for s, t in pairs))
        if is_joint:
            return [joint(source, mmd)] * steps
        return [source] * steps + [mmd]  # Algorithm 4


class PretrainedNN(NN):
    """NN, pretrained as a denoising autoencoder of the source and target (section 4.3.3)."""

    p: parameters.PretrainedNN

    def stages(self, data: TrainingData) -> list[Stage]:
        decoder = nn.Sequential(
            nn.Linear(self.p.hidden, self.inputs, device=data.device), nn.Unflatten(1, self.shape)
        )
        pretraining = create_denoising_stages(self.p, [self.encoder], [decoder], data.pool_inputs())
        return pretraining + super().stages(data)


class PretrainedDaNN(PretrainedNN, DaNN):
    """DaNN with the pretraining of `PretrainedNN`."""

    p: parameters.PretrainedDaNN  # type: ignore[assignment]
