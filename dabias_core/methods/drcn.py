"""Deep Reconstruction-Classification Networks (chapter 7), and autoencoder pretraining."""

from torch import Tensor, nn

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.errors import DabiasError
from dabias_core.methods.erm import ERM
from dabias_core.methods.pretraining import create_denoising_stages
from dabias_core.methods.training import Losses, Objective, Stage, count_steps, joint, minibatches
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.augmentations import add_gaussian_noise, add_masking_noise
from dabias_core.nn.backbones import ConvNetBackbone
from dabias_core.nn.batch_source import Inputs

PRETRAINED_BLOCK_COUNT = 3


class DRCN(ERM):
    """Shares the encoder with a denoising autoencoder of the target samples.

    L = trade_off * L_classification(source) + (1 - trade_off) * L_reconstruction(target)    (7.5)
    """

    p: parameters.DRCN
    decoder: nn.Sequential
    default_backbone = "convnet"

    def build(self) -> None:
        super().build()
        self.decoder = self.encoder.build_decoder().append(nn.Unflatten(1, (1, self.shape[0])))

    def get_unlabeled_inputs(self, data: TrainingData[Inputs]) -> Inputs:
        """Return the samples that the decoder learns to reconstruct."""
        return data.target

    def compute_classification_loss(self, x: Tensor, y: Tensor) -> Losses:
        """Return (7.3), weighted."""
        losses = super().compute_classification_loss(x, y)
        return {name: self.p.trade_off * loss for name, loss in losses.items()}

    def compute_reconstruction_loss(self, x: Tensor) -> Losses:
        """Return (7.4), weighted: the error in recovering `x` (n, *shape) from a corrupted copy.

        The mean squared error is divided by the variance of `x`, so that it starts near 1 at any
        image size. As a sum over pixels it would dominate the classification loss.
        """
        p = self.p
        corrupted = add_gaussian_noise(add_masking_noise(self.augment(x), p.corruption), p.noise)
        error = (self.decoder(self.encoder(corrupted))[:, 0] - x).square().mean()
        return {"reconstruction": (1 - p.trade_off) * error / x.var().clamp_min(1e-6)}

    def epoch(self, data: TrainingData[Inputs], source: Objective, steps: int) -> list[Objective]:
        batch_size, unlabeled = self.p.batch_size, self.get_unlabeled_inputs(data)
        target = Objective(self.compute_reconstruction_loss, minibatches(batch_size, unlabeled))
        if self.p.schedule == "joint":
            return [joint(source, target)] * steps
        target_steps = count_steps(1, len(unlabeled), batch_size)
        return [source] * steps + [target] * target_steps  # Algorithm 7


class SourceDRCN(DRCN):
    """DRCN_s of Table 7.5, which reconstructs the source samples."""

    def get_unlabeled_inputs(self, data: TrainingData[Inputs]) -> Inputs:
        return data.x


class PooledDRCN(DRCN):
    """DRCN_st of Table 7.5, which reconstructs the source and the target samples."""

    def get_unlabeled_inputs(self, data: TrainingData[Inputs]) -> Inputs:
        return data.pool_inputs()


class SCAE(ERM):
    """Pretrains the convolutions one by one, as denoising autoencoders (Masci et al., 2011)."""

    p: parameters.SCAE
    default_backbone = "convnet"
    stage_name = "Fine-tuning"

    def get_unlabeled_inputs(self, data: TrainingData[Inputs]) -> Inputs:
        """Return the samples that the autoencoders learn to reconstruct."""
        return data.pool_inputs()

    def stages(self, data: TrainingData[Inputs]) -> list[Stage]:
        if not isinstance(self.encoder, ConvNetBackbone):
            raise DabiasError(
                f"Layer-wise pretraining needs a decoder for each layer, which "
                f"{type(self.encoder).__name__} lacks; use backbone='convnet' or 'mlp'."
            )
        with data.device:
            decoders = self.encoder.build_decoder_layers()
        blocks, x = list(self.encoder)[:PRETRAINED_BLOCK_COUNT], self.get_unlabeled_inputs(data)
        return create_denoising_stages(self.p, blocks, decoders, x) + super().stages(data)


class TargetSCAE(SCAE):
    """SCAE_t of Table 7.2, which is pretrained on the target samples only."""

    def get_unlabeled_inputs(self, data: TrainingData[Inputs]) -> Inputs:
        return data.target


class SDA(SCAE):
    """Pretrains an MLP as stacked denoising autoencoders (Glorot et al., 2011)."""

    default_backbone = "mlp"
