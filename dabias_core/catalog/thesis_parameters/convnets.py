"""Chapter 7: DRCN, and the networks that it is compared with."""

from typing import ClassVar

from pydantic import Field

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.parameters import (
    EpochBudget,
    Gradient,
    InactiveReasons,
    LossWeight,
    Presets,
    Proportion,
    SearchSpace,
    TaskTraits,
    Width,
    Widths,
    mark_inactive,
)
from dabias_core.catalog.thesis_parameters.common import Alternating, Pretrained


class ConvNet(Gradient):
    """The thesis's convolutional network, with affine augmentation."""

    channels: Widths = Field(
        (16, 32, 32),
        min_length=3,
        max_length=3,
        description="Number of output channels of the three convolutional stages.",
    )
    hidden: Width = Field(128, description="Number of units in each fully connected layer.")
    dropout: Proportion = Field(
        0.1, description="Dropout probability of the fully connected units."
    )
    batch_size: int = Field(64, ge=2, le=4096, description="Number of samples per mini-batch.")
    shift: float = Field(
        0.08,
        ge=0,
        le=0.5,
        description="Augmentation: maximum translation, as a fraction of the image width.",
    )
    rotation: float = Field(
        15, ge=0, le=180, description="Augmentation: maximum rotation, in degrees."
    )
    scaling: float = Field(
        0.2, ge=0, le=1, description="Augmentation: maximum relative change of scale."
    )
    skew: float = Field(0.15, ge=0, le=1, description="Augmentation: maximum shear factor.")

    presets: ClassVar[Presets] = {
        "quick": {
            "epochs": EpochBudget(36_000, max_epochs=100, scales_with_input_size=False),
            "learning_rate": 2e-3,
        },
        "standard": {
            "epochs": EpochBudget(150_000, max_epochs=100, scales_with_input_size=False),
            "channels": (32, 48, 64),
            "hidden": 300,
        },
        "thesis": {
            "epochs": 50,
            "channels": (100, 150, 200),
            "hidden": 300,
            "dropout": 0.5,
            "optimizer": "rmsprop",
            "learning_rate": 1e-4,
        },
    }
    search: ClassVar[SearchSpace] = {"dropout": (0, 0.1, 0.3, 0.5)}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "channels shift rotation scaling skew",
            not task.has_images,
            "the inputs are feature vectors",
        )


class DRCN(Alternating, ConvNet):
    """A ConvNet with a denoising reconstruction loss (7.5)."""

    trade_off: float = Field(
        0.5,
        gt=0,
        le=1,
        description="Weight of the classification loss, lambda in (7.5). The reconstruction loss "
        "has weight 1 - lambda.",
    )
    corruption: Proportion = Field(
        0.2,
        description="Masking noise: fraction of the input values set to zero for reconstruction.",
    )
    noise: float = Field(
        0.1,
        ge=0,
        le=1,
        description="Standard deviation of the Gaussian noise added for reconstruction.",
    )

    search: ClassVar[SearchSpace] = {"trade_off": (0.4, 0.5, 0.6, 0.7)}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "corruption noise", self.trade_off == 1, "trade_off is 1"
        )


class SCAE(Pretrained, ConvNet):
    """A ConvNet pretrained as stacked convolutional autoencoders."""


class MLP(ConvNet):
    """The ConvNet's fully connected layers only."""

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "channels", True, "the network has no convolutions"
        )


class SDA(SCAE, MLP):
    """An MLP pretrained as stacked denoising autoencoders."""


class ReverseGrad(ConvNet):
    """A ConvNet with an adversarial domain discriminator."""

    domain_weight: LossWeight = Field(
        0.1, description="Final coefficient of the gradient reversal layer."
    )

    search: ClassVar[SearchSpace] = {"domain_weight": 10}


class DDC(ConvNet):
    """A ConvNet with a linear MMD penalty."""

    mmd_weight: LossWeight = Field(0.25, description="Weight of the squared linear MMD, lambda.")

    search: ClassVar[SearchSpace] = {"mmd_weight": 10}


class DAN(ConvNet):
    """A ConvNet with a multi-kernel MMD penalty on each fully connected layer."""

    mmd_weight: LossWeight = Field(
        1, description="Weight of each layer's squared multi-kernel MMD, lambda."
    )

    search: ClassVar[SearchSpace] = {"mmd_weight": 10}


class AlignedConvNet(ConvNet):
    """Subspace Alignment on a trained ConvNet's features."""

    components: int = Field(
        40, ge=1, le=1024, description="Dimension of each domain's principal subspace."
    )

    search: ClassVar[SearchSpace] = {"components": 3}


# fmt: off
METHODS = [
    MethodInfo(
        "drcn", "DRCN", "Deep Reconstruction-Classification Network",
        "A shared encoder is trained to classify source images and reconstruct target images.",
        ".drcn:DRCN", DRCN, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, draws_target=True, prefers_images=True,
    ),
    MethodInfo(
        "convnet", "ConvNet", "Convolutional network",
        "DRCN's network and augmentation, without the reconstruction loss.",
        ".erm:ConvNet", ConvNet, Family.CONVOLUTIONAL, prefers_images=True,
    ),
    MethodInfo(
        "drcn-s", "DRCN-s", "DRCN on source images",
        "DRCN that reconstructs source images, without target data.",
        ".drcn:SourceDRCN", DRCN, Family.CONVOLUTIONAL, baseline="convnet",
        prefers_images=True,
    ),
    MethodInfo(
        "drcn-st", "DRCN-st", "DRCN on all images",
        "DRCN that reconstructs both source and target images.",
        ".drcn:PooledDRCN", DRCN, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, prefers_images=True,
    ),
    MethodInfo(
        "scae", "SCAE", "Stacked convolutional autoencoders",
        "Pretrains each convolution as an autoencoder, on source and target images.",
        ".drcn:SCAE", SCAE, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, cite="masci2011", prefers_images=True,
    ),
    MethodInfo(
        "scae-t", "SCAE-t", "SCAE on target images",
        "Pretrains each convolution as an autoencoder, on target images only.",
        ".drcn:TargetSCAE", SCAE, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, cite="masci2011", prefers_images=True,
    ),
    MethodInfo(
        "sda", "SDA", "Stacked denoising autoencoders",
        "An MLP whose layers are pretrained as denoising autoencoders on both domains.",
        ".drcn:SDA", SDA, Family.CONVOLUTIONAL,
        baseline="mlp", uses_target=True, cite="glorot2011", prefers_images=True,
    ),
    MethodInfo(
        "mlp", "MLP", "Multilayer perceptron",
        "SDA's network and augmentation, without pretraining.",
        ".erm:MLP", MLP, Family.CONVOLUTIONAL, prefers_images=True,
    ),
    MethodInfo(
        "reversegrad", "ReverseGrad", "Adversarial gradient reversal",
        "Trains the encoder adversarially against a domain discriminator.",
        ".deep_alignment:ReverseGrad", ReverseGrad, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, cite="ganin2015", prefers_images=True,
    ),
    MethodInfo(
        "ddc", "DDC", "Deep Domain Confusion",
        "Penalizes the linear MMD between the domains' features.",
        ".deep_alignment:DDC", DDC, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, cite="tzeng2014", prefers_images=True,
    ),
    MethodInfo(
        "dan", "DAN", "Deep Adaptation Network",
        "Penalizes a multi-kernel MMD in every fully connected layer.",
        ".deep_alignment:DAN", DAN, Family.CONVOLUTIONAL,
        baseline="convnet", uses_target=True, cite="long2015", prefers_images=True,
    ),
    MethodInfo(
        "convnet-sa", "ConvNet+SA", "Subspace Alignment on a ConvNet",
        "Applies Subspace Alignment to a trained ConvNet's features.",
        ".deep_alignment:AlignedConvNet", AlignedConvNet, Family.CONVOLUTIONAL,
        baseline="convnet-svm", uses_target=True, cite="fernando2013", version=2,
        prefers_images=True,
    ),
    MethodInfo(
        "convnet-svm", "ConvNet+SVM", "Linear SVM on a ConvNet",
        "ConvNet+SA's SVM on a trained ConvNet's features, without alignment.",
        ".deep_alignment:ConvNetSVM", ConvNet, Family.CONVOLUTIONAL, prefers_images=True,
    ),
    MethodInfo(
        "ceiling", "Ceiling", "Target-supervised upper bound",
        "An upper bound, not an adaptation method: a ConvNet trained on the target's labels.",
        ".erm:ConvNet", ConvNet, Family.CONVOLUTIONAL, ceiling=True,
        prefers_images=True,
    ),
]
# fmt: on
