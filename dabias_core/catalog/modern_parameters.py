"""The hyperparameters and catalog entries of the methods that are not in the thesis.

A new method needs its parameter class and its `METHODS` entry here, and its class in `methods/`.
"""

from typing import ClassVar

from pydantic import Field

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.parameters import (
    EpochBudget,
    InactiveReasons,
    LossWeight,
    Parameters,
    Presets,
    Proportion,
    SearchSpace,
    TaskTraits,
    mark_inactive,
)
from dabias_core.catalog.thesis_parameters import ConvNet, Projection, ReadOut, Shallow


class CORAL(ReadOut):
    """Correlation alignment."""

    ridge: float = Field(
        1,
        gt=0,
        le=1e6,
        description="Ridge added to both covariance matrices, as a multiple of the source's mean "
        "variance.",
    )

    search: ClassVar[SearchSpace] = {"ridge": 10}


class JDA(Projection):
    """Joint Distribution Adaptation."""

    penalty: float = Field(
        1, gt=0, le=1e6, description="L2 penalty on the projection matrix, lambda."
    )
    iterations: int = Field(10, ge=1, le=100, description="Number of pseudo-labeling iterations.")

    search: ClassVar[SearchSpace] = {"penalty": 10}


class KernelRidge(Shallow):
    """Kernel ridge regression on one-hot labels."""

    components: int = Field(
        20, ge=1, le=1024, description="Dimension of each principal subspace, d."
    )
    penalty: float = Field(
        0.1, gt=0, le=1e6, description="Ridge penalty on the classifier's norm, eta."
    )

    search: ClassVar[SearchSpace] = {"components": 3}


class MEDA(KernelRidge):
    """Manifold Embedded Distribution Alignment."""

    geodesic: bool = Field(
        True, description="Use geodesic flow features instead of principal components."
    )
    mmd_weight: LossWeight = Field(10, description="Weight of the MMD term, lambda.")
    conditional: float = Field(
        1,
        ge=0,
        le=1,
        description="Weight of the class-conditional MMD relative to the marginal MMD, mu.",
    )
    graph_weight: LossWeight = Field(1, description="Weight of the graph Laplacian term, rho.")
    neighbours: int = Field(
        10,
        ge=1,
        le=200,
        description="Number of nearest neighbors per sample in the graph Laplacian, p.",
    )
    iterations: int = Field(10, ge=1, le=100, description="Number of pseudo-labeling iterations.")

    search: ClassVar[SearchSpace] = {
        "mmd_weight": 10,
        "graph_weight": 10,
        "conditional": (0.5, 0.75, 1),
    }

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return (
            super().find_inactive(task)
            | mark_inactive("neighbours", not self.graph_weight, "graph_weight is 0")
            | mark_inactive("conditional iterations", not self.mmd_weight, "mmd_weight is 0")
        )


class Centroids(Shallow):
    """Spherical k-means on the target."""

    iterations: int = Field(5, ge=1, le=100, description="Number of k-means iterations.")


class Reweighting(Shallow):
    """Importance weighting for covariate shift."""

    flattening: float = Field(
        1, ge=0, le=1, description="Exponent of the importance weights; 0 gives uniform weights."
    )

    search: ClassVar[SearchSpace] = {"flattening": (0.25, 0.5, 0.75, 1)}


ADAMW_PRESET = {"optimizer": "adamw", "learning_rate": 3e-3, "anneal": 0.7, "dropout": 0.1}


class BatchNormNet(ConvNet):
    """A batch-normalized ConvNet, with label smoothing and photometric augmentation."""

    weight_decay: float = Field(
        0.05, ge=0, le=1, description="Weight decay; decoupled if optimizer is adamw."
    )
    smoothing: Proportion = Field(
        0.1, description="Label smoothing: probability mass spread uniformly over the classes."
    )
    scaling: float = Field(
        0.5, ge=0, le=1, description="Augmentation: maximum relative change of scale."
    )
    tone: float = Field(
        0.7,
        ge=0,
        le=2,
        description="Augmentation: strength of the random gamma and brightness changes.",
    )

    presets: ClassVar[Presets] = {
        "quick": {**ADAMW_PRESET, "channels": (16, 32, 48)},
        "standard": {**ADAMW_PRESET, "channels": (32, 64, 96), "hidden": 128},
        "thesis": {
            **ADAMW_PRESET,
            "channels": (64, 128, 192),
            "hidden": 256,
            "epochs": EpochBudget(1_500_000, max_epochs=300, scales_with_input_size=False),
        },
    }

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "tone", not task.bounded, "the inputs are not pixels between 0 and 1"
        )


class DeepCORAL(BatchNormNet):
    """A BatchNormNet with the CORAL loss."""

    coral_weight: LossWeight = Field(
        100,
        description="Weight of the CORAL loss, the squared distance between the feature "
        "covariances, lambda.",
    )

    search: ClassVar[SearchSpace] = {"coral_weight": 10}


class FixMatch(BatchNormNet):
    """A BatchNormNet with self-training on the target."""

    threshold: float = Field(
        0.7,
        ge=0,
        le=1,
        description="A pseudo-label is used only if its confidence exceeds this probability.",
    )
    balance: float = Field(
        3,
        ge=0,
        le=10,
        description="Initial strength of distribution alignment, which rescales the predicted "
        "probabilities toward the source class priors.",
    )
    warm_up: Proportion = Field(
        0.5, description="Initial fraction of training that uses the sources only."
    )

    search: ClassVar[SearchSpace] = {"threshold": (0.5, 0.6, 0.7, 0.8), "warm_up": (0.2, 0.35, 0.5)}


class Mixup(BatchNormNet):
    """A BatchNormNet trained on interpolated samples."""

    alpha: float = Field(
        0.2, gt=0, le=100, description="The mixing coefficient is drawn from Beta(alpha, alpha)."
    )

    search: ClassVar[SearchSpace] = {"alpha": 5}


class GroupDRO(BatchNormNet):
    """A BatchNormNet that minimizes the worst source's loss."""

    step_size: float = Field(
        0.01,
        ge=0,
        le=10,
        description="Step size of the exponentiated-gradient update of the source weights, eta.",
    )

    search: ClassVar[SearchSpace] = {"step_size": 10}


class IRM(BatchNormNet):
    """A BatchNormNet with the IRMv1 penalty."""

    penalty: LossWeight = Field(1, description="Weight of the invariance penalty, lambda.")
    warm_up: Proportion = Field(
        0.3, description="Initial fraction of training without the invariance penalty."
    )

    search: ClassVar[SearchSpace] = {"penalty": 10, "warm_up": (0.1, 0.3, 0.5)}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "warm_up", not self.penalty, "penalty is 0"
        )


class Unadapted(BatchNormNet):
    """Auto's source-only baseline. The network's hyperparameters apply only to images."""

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        fields = type(self).model_fields
        names = " ".join(name for name in fields if name not in Parameters.model_fields)
        return super().find_inactive(task) | mark_inactive(
            names, not task.has_images, "no network is trained on feature vectors"
        )


class Auto(Unadapted, FixMatch):
    """Automatic selection. The network's hyperparameters apply only to images."""


# fmt: off
METHODS = [
    MethodInfo(
        "coral", "CORAL", "Correlation Alignment",
        "Transforms the source features to the target's mean and covariance.",
        ".feature_alignment:CORAL", CORAL, Family.FEATURES,
        baseline="raw", uses_target=True, cite="sun2016coral", version=2,
    ),
    MethodInfo(
        "jda", "JDA", "Joint Distribution Adaptation",
        "A projection that minimizes the marginal and class-conditional MMD, by pseudo-labels.",
        ".feature_alignment:JDA", JDA, Family.FEATURES,
        baseline="pca", uses_target=True, cite="long2013jda",
    ),
    MethodInfo(
        "meda", "MEDA", "Manifold Embedded Distribution Alignment",
        "Kernel ridge regression with class-conditional MMD and graph Laplacian penalties.",
        ".feature_alignment:MEDA", MEDA, Family.FEATURES,
        baseline="kernel-ridge", uses_target=True, cite="wang2018",
    ),
    MethodInfo(
        "kernel-ridge", "Kernel ridge", "Kernel ridge classifier",
        "MEDA's classifier, fitted on the sources only.",
        ".feature_alignment:KernelRidge", KernelRidge, Family.FEATURES,
    ),
    MethodInfo(
        "centroids", "Centroids", "Target class centroids",
        "Clusters the target by k-means, initialized from a source classifier's predictions.",
        ".feature_alignment:Centroids", Centroids, Family.FEATURES,
        baseline="logistic", uses_target=True, cite="liang2020",
    ),
    MethodInfo(
        "reweighting", "Reweighting", "Importance reweighting",
        "Weights each source sample by its estimated target-to-source density ratio.",
        ".reweighting:Reweighting", Reweighting, Family.FEATURES,
        baseline="logistic", uses_target=True, cite="shimodaira2000",
    ),
    MethodInfo(
        "label-shift", "Label shift", "Label-shift correction",
        "Estimates the target's class priors by EM, and corrects the classifier's bias.",
        ".reweighting:LabelShift", Shallow, Family.FEATURES,
        baseline="logistic", uses_target=True, cite="saerens2002", version=2,
    ),
    MethodInfo(
        "logistic", "Logistic", "Logistic regression",
        "A linear classifier on the pooled source inputs.",
        ".reweighting:Logistic", Shallow, Family.FEATURES,
    ),
    MethodInfo(
        "fixmatch", "FixMatch", "Self-training with consistency regularization",
        "Trains augmented target samples on their own high-confidence pseudo-labels.",
        ".batch_norm:FixMatch", FixMatch, Family.NETWORKS,
        baseline="adabn", uses_target=True, cite="sohn2020", version=2, prefers_images=True,
    ),
    MethodInfo(
        "convnet-bn", "ConvNet-BN", "Batch-normalized ConvNet",
        "The source-only baseline of the modern networks, with the same augmentation.",
        ".batch_norm:BatchNormNet", BatchNormNet, Family.NETWORKS,
        cite="ioffe2015", prefers_images=True,
    ),
    MethodInfo(
        "adabn", "AdaBN", "Adaptive batch normalization",
        "Re-estimates a trained network's batch normalization statistics on the target.",
        ".batch_norm:AdaBN", BatchNormNet, Family.NETWORKS,
        baseline="convnet-bn", uses_target=True, cite="li2018", version=2, prefers_images=True,
    ),
    MethodInfo(
        "deep-coral", "Deep CORAL", "Deep Correlation Alignment",
        "Penalizes the distance between the domains' feature covariances.",
        ".batch_norm:DeepCORAL", DeepCORAL, Family.NETWORKS,
        baseline="adabn", uses_target=True, cite="sun2016deep", version=2, prefers_images=True,
    ),
    MethodInfo(
        "mixup", "Mixup", "Mixup augmentation",
        "Trains on convex combinations of two samples and of their labels.",
        ".generalization:Mixup", Mixup, Family.NETWORKS,
        baseline="convnet-bn", cite="zhang2018", prefers_images=True,
    ),
    MethodInfo(
        "groupdro", "GroupDRO", "Group distributionally robust optimization",
        "Minimizes the worst source's loss, by up-weighting high-loss sources.",
        ".generalization:GroupDRO", GroupDRO, Family.NETWORKS,
        baseline="convnet-bn", min_sources=2, cite="sagawa2020", prefers_images=True,
    ),
    MethodInfo(
        "irm", "IRM", "Invariant Risk Minimization",
        "Learns features on which one classifier is optimal in every source.",
        ".generalization:IRM", IRM, Family.NETWORKS,
        baseline="convnet-bn", min_sources=2, cite="arjovsky2019", prefers_images=True,
    ),
    MethodInfo(
        "auto", "Auto", "Automatic model selection",
        "Fits several methods that suit the data, and selects without target labels.",
        ".auto:Auto", Auto, Family.AUTOMATIC, baseline="unadapted",
        uses_target=True, version=2,
    ),
    MethodInfo(
        "unadapted", "Unadapted", "Source-only baseline",
        "Auto's baseline: ConvNet-BN on images, and logistic regression on features.",
        ".auto:Unadapted", Unadapted, Family.AUTOMATIC,
    ),
]
# fmt: on
