"""Chapter 6: Scatter Component Analysis, and the shallow methods that it is compared with."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.parameters import (
    InactiveReasons,
    LossWeight,
    Parameters,
    Presets,
    Proportion,
    SearchSpace,
    TaskTraits,
    mark_inactive,
)

Select = Literal["select"]  # chosen by cross-validation on the source labels
Classifier = Literal["1nn", "svm", "logistic"]
ALWAYS_NORMALIZED = "the method always normalizes its inputs to unit L2 norm"


class Shallow(Parameters):
    """A method without a network, on flattened inputs."""

    unit_length: bool = Field(False, description="Normalize each input to unit L2 norm.")


class ReadOut(Shallow):
    """A shallow method with a choice of classifier."""

    classifier: Classifier = Field(
        "1nn",
        description="Classifier on the features: 1-nearest neighbor, linear SVM or logistic "
        "regression.",
    )

    search: ClassVar[SearchSpace] = {"classifier": ("1nn", "svm", "logistic")}


class Projection(ReadOut):
    """A projection, followed by a classifier."""

    components: Annotated[int, Field(ge=1, le=1024)] | Select = Field(
        40,
        description="Number of output dimensions, k; 'select' chooses it by 5-fold cross- "
        "validation on the source labels.",
    )

    search: ClassVar[SearchSpace] = {"components": 3}


class KPCA(Projection):
    """A projection in the Gaussian kernel's feature space."""

    landmarks: int = Field(
        1000,
        ge=2,
        le=8192,
        description="Number of landmarks of the Nystrom approximation. The kernel is exact if all "
        "samples are landmarks.",
    )
    rank: int = Field(512, ge=1, le=8192, description="Maximum rank of the Nystrom approximation.")
    bandwidth: float = Field(
        1,
        ge=1e-3,
        le=1e3,
        description="Gaussian kernel bandwidth, as a multiple of the median squared distance "
        "(6.19).",
    )

    presets: ClassVar[Presets] = {
        "standard": {"landmarks": 2000},
        "thesis": {"landmarks": 6000, "rank": 1024},
    }
    search: ClassVar[SearchSpace] = {"bandwidth": 3}


class USCA(KPCA):
    """Kernel PCA with a domain scatter penalty."""

    delta: LossWeight = Field(1000, description="Weight of the domain scatter, delta in (6.17).")

    presets: ClassVar[Presets] = {"thesis": {"delta": 1}}
    search: ClassVar[SearchSpace] = {"delta": 10}


class SCA(USCA):
    """Scatter Component Analysis (6.17)."""

    beta: Annotated[float, Field(ge=0, le=1)] | Select = Field(
        0.1,
        description="Weight of the between-class scatter relative to the total scatter, beta in "
        "(6.17); 'select' chooses it by 5-fold cross-validation.",
    )
    within_weight: LossWeight = Field(300, description="Weight of the within-class scatter.")

    presets: ClassVar[Presets] = {"thesis": {"within_weight": 1}}
    search: ClassVar[SearchSpace] = {"beta": (0.1, 0.3, 0.5, 0.7, 0.9), "within_weight": 10}


class GeneralizingSCA(SCA):
    """SCA for domain generalization."""

    presets: ClassVar[Presets] = {"thesis": {"beta": 1}}


class DICA(USCA):
    """Domain-Invariant Component Analysis (2.85)."""

    ridge: float = Field(
        1e-4,
        gt=0,
        le=1e3,
        description="Ridge added to the input and label covariances before inversion, epsilon.",
    )


class TCA(KPCA):
    """Transfer Component Analysis (2.71)."""

    penalty: float = Field(
        1e-3,
        gt=0,
        le=1e6,
        description="Weight of the penalty on the projection coefficients, beta in (2.71).",
    )

    search: ClassVar[SearchSpace] = {"penalty": 10}


class SSTCA(TCA):
    """Semi-supervised TCA."""

    label_share: Proportion = Field(
        0.5, description="Weight of label dependence relative to variance, gamma."
    )
    graph_weight: LossWeight = Field(100, description="Weight of the graph Laplacian term, lambda.")
    neighbours: int = Field(
        10,
        ge=1,
        le=200,
        description="Number of nearest neighbors per sample in the graph Laplacian.",
    )

    search: ClassVar[SearchSpace] = {"graph_weight": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "neighbours", not self.graph_weight, "graph_weight is 0"
        )


class TJM(TCA):
    """Transfer Joint Matching (2.73)."""

    iterations: int = Field(
        10, ge=1, le=100, description="Number of instance reweighting iterations, T."
    )


class Sampled(Parameters):
    """A method that trains on a random subset of the samples."""

    samples: int = Field(
        1500,
        ge=10,
        le=10_000,
        description="Maximum number of training samples. Training time is quadratic in it.",
    )

    presets: ClassVar[Presets] = {"standard": {"samples": 3000}, "thesis": {"samples": 6000}}


class GraphSC(Sampled, ReadOut):
    """Graph-regularized sparse coding."""

    atoms: int = Field(128, ge=1, le=1024, description="Number of dictionary atoms, k.")
    sparsity_weight: LossWeight = Field(0.1, description="Weight of the codes' L1 norm, lambda.")
    graph_weight: LossWeight = Field(1, description="Weight of the graph Laplacian term, gamma.")
    neighbours: int = Field(
        5,
        ge=1,
        le=200,
        description="Number of nearest neighbors per sample in the graph Laplacian.",
    )
    iterations: int = Field(
        15,
        ge=1,
        le=1000,
        description="Number of alternating updates of the dictionary and the codes.",
    )

    presets: ClassVar[Presets] = {"standard": {"iterations": 50}, "thesis": {"iterations": 100}}
    search: ClassVar[SearchSpace] = {"sparsity_weight": 3, "graph_weight": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return (
            super().find_inactive(task)
            | mark_inactive("unit_length", True, ALWAYS_NORMALIZED)
            | mark_inactive("neighbours", not self.graph_weight, "graph_weight is 0")
        )


class TSC(GraphSC):
    """Transfer Sparse Coding."""

    mmd_weight: LossWeight = Field(
        1e5, description="Weight of the squared MMD between the domains' codes, mu."
    )

    search: ClassVar[SearchSpace] = {"mmd_weight": 10}


class DAM(Shallow):
    """The Domain Adaptation Machine."""

    agreement: float = Field(
        1,
        gt=0,
        le=1e6,
        description="Weight of the agreement with the source SVMs' decision values, lambda_D.",
    )
    selectivity: LossWeight = Field(
        100,
        description="Each source is weighted by exp(-selectivity * its squared MMD to the "
        "target), beta.",
    )

    search: ClassVar[SearchSpace] = {"agreement": 10, "selectivity": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "selectivity", task.source_count == 1, "there is only one source"
        )


class HingeSVM(Shallow):
    """A linear SVM with the two hinge-loss weights of Undo-Bias."""

    shared_cost: LossWeight = Field(
        0.01, description="Weight of the shared classifier's hinge loss, C1."
    )
    own_cost: LossWeight = Field(
        0.01, description="Weight of the source-specific classifiers' hinge loss, C2."
    )

    search: ClassVar[SearchSpace] = {"shared_cost": 10, "own_cost": 10}


class UndoBias(HingeSVM):
    """An SVM with shared and source-specific weights."""

    bias_penalty: float = Field(
        1,
        gt=0,
        le=1e6,
        description="L2 penalty on each source's offset from the shared weights, lambda.",
    )

    search: ClassVar[SearchSpace] = {"bias_penalty": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "bias_penalty", not self.own_cost, "own_cost is 0"
        )


class ExemplarSVM(Sampled, Shallow):
    """One classifier per training sample (2.86)."""

    exemplar_cost: LossWeight = Field(
        100, description="Weight of the loss on the exemplar, c1 in (2.86)."
    )
    negative_cost: LossWeight = Field(
        1, description="Weight of the loss on each negative sample, c2 in (2.86)."
    )
    top: int = Field(
        5,
        ge=1,
        le=1000,
        description="Number of highest-scoring exemplars averaged per class, K in (2.91).",
    )

    search: ClassVar[SearchSpace] = {"exemplar_cost": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive("unit_length", True, ALWAYS_NORMALIZED)


class LRESVM(ExemplarSVM):
    """Exemplar SVMs with a low-rank penalty (2.89)."""

    rank_weight: LossWeight = Field(
        100, description="Weight of the nuclear norm, lambda1 in (2.89)."
    )
    coupling: float = Field(
        100,
        gt=0,
        le=1e6,
        description="Weight of the squared distance between the likelihood matrix G and its low- "
        "rank approximation F, lambda2 in (2.89).",
    )

    search: ClassVar[SearchSpace] = {"rank_weight": 10}


# fmt: off
METHODS = [
    MethodInfo(
        "sca", "SCA", "Scatter Component Analysis",
        "A kernel projection that separates the classes and minimizes the domain scatter.",
        ".sca:SCA", SCA, Family.KERNELS, baseline="kpca", uses_target=True,
    ),
    MethodInfo(
        "kpca", "KPCA", "Kernel PCA",
        "The kernel projection of maximum variance, fitted on sources and target.",
        ".sca:KPCA", KPCA, Family.KERNELS, uses_target=True, cite="scholkopf1998",
    ),
    MethodInfo(
        "sca-dg", "SCA-DG", "Scatter Component Analysis for generalization",
        "SCA that minimizes the scatter between the sources, without target data.",
        ".sca:SCA", GeneralizingSCA, Family.KERNELS, baseline="kpca-dg",
        min_sources=2,
    ),
    MethodInfo(
        "kpca-dg", "KPCA-DG", "Kernel PCA on the sources",
        "Kernel PCA without target data.",
        ".sca:KPCA", KPCA, Family.KERNELS, cite="scholkopf1998",
    ),
    MethodInfo(
        "usca", "uSCA", "Unsupervised SCA",
        "SCA without the class scatters: maximum variance, minimum domain scatter.",
        ".sca:USCA", USCA, Family.KERNELS, baseline="kpca",
        uses_target=True, version=2,
    ),
    MethodInfo(
        "tca", "TCA", "Transfer Component Analysis",
        "The kernel projection that minimizes the MMD subject to a variance constraint.",
        ".transfer_components:TCA", TCA, Family.KERNELS,
        baseline="kpca", uses_target=True, cite="pan2011", version=2,
    ),
    MethodInfo(
        "sstca", "SSTCA", "Semi-supervised TCA",
        "TCA with a label dependence term and a graph Laplacian regularizer.",
        ".transfer_components:SSTCA", SSTCA, Family.KERNELS,
        baseline="tca", uses_target=True, cite="pan2011", version=2,
    ),
    MethodInfo(
        "tjm", "TJM", "Transfer Joint Matching",
        "TCA with a row-sparsity penalty that down-weights irrelevant source samples.",
        ".transfer_components:TJM", TJM, Family.KERNELS,
        baseline="tca", uses_target=True, cite="long2014", version=2,
    ),
    MethodInfo(
        "dica", "DICA", "Domain-Invariant Component Analysis",
        "A kernel projection that predicts the class and is invariant across the sources.",
        ".transfer_components:DICA", DICA, Family.KERNELS,
        baseline="kpca-dg", min_sources=2, cite="muandet2013", version=2,
    ),
    MethodInfo(
        "udica", "uDICA", "Unsupervised DICA",
        "DICA without labels: maximum variance, minimum scatter between the sources.",
        ".sca:USCA", USCA, Family.KERNELS,
        baseline="kpca-dg", min_sources=2, cite="muandet2013", version=2,
    ),
    MethodInfo(
        "gfk", "GFK", "Geodesic Flow Kernel",
        "Integrates over the subspaces on the geodesic from the source's to the target's.",
        ".subspace:GFK", Projection, Family.KERNELS,
        baseline="pca", uses_target=True, cite="gong2012",
    ),
    MethodInfo(
        "sa", "SA", "Subspace Alignment",
        "Maps the source's principal subspace onto the target's.",
        ".subspace:SA", Projection, Family.KERNELS,
        baseline="pca", uses_target=True, cite="fernando2013", version=2,
    ),
    MethodInfo(
        "pca", "PCA", "Principal components",
        "The linear projection of maximum variance, fitted on sources and target.",
        ".subspace:PCA", Projection, Family.KERNELS, uses_target=True,
    ),
    MethodInfo(
        "tsc", "TSC", "Transfer Sparse Coding",
        "Sparse coding with a graph Laplacian regularizer and an MMD penalty.",
        ".tsc:TSC", TSC, Family.KERNELS, baseline="graph-sc",
        uses_target=True, cite="long2013tsc",
    ),
    MethodInfo(
        "graph-sc", "GraphSC", "Graph-regularized sparse coding",
        "TSC's sparse coding of both domains, without the MMD penalty.",
        ".tsc:GraphSC", GraphSC, Family.KERNELS, uses_target=True,
        cite="long2013tsc",
    ),
    MethodInfo(
        "raw", "Raw", "Raw inputs",
        "A classifier on the raw inputs, without feature learning.",
        ".shallow:Raw", ReadOut, Family.KERNELS,
    ),
    MethodInfo(
        "dam", "DAM", "Domain Adaptation Machine",
        "Fits a target classifier to the source SVMs' outputs, weighting sources by MMD.",
        ".svms:DAM", DAM, Family.KERNELS, baseline="svm",
        uses_target=True, cite="duan2009",
    ),
    MethodInfo(
        "undo-bias", "Undo-Bias", "Undoing dataset bias",
        "Learns shared and source-specific SVM weights, and predicts with the shared ones.",
        ".svms:UndoBias", UndoBias, Family.KERNELS,
        baseline="hinge-svm", min_sources=2, cite="khosla2012",
    ),
    MethodInfo(
        "hinge-svm", "Hinge SVM", "Linear SVM with hinge loss",
        "Undo-Bias's objective, without source-specific weights.",
        ".svms:HingeSVM", HingeSVM, Family.KERNELS,
    ),
    MethodInfo(
        "lre-svm", "LRE-SVM", "Low-rank exemplar SVMs",
        "One classifier per training sample, with a low-rank penalty on their likelihoods.",
        ".svms:LRESVM", LRESVM, Family.KERNELS, baseline="e-svm",
        cite="xu2014", version=2,
    ),
    MethodInfo(
        "e-svm", "E-SVM", "Exemplar SVMs",
        "LRE-SVM's exemplar classifiers, without the low-rank penalty.",
        ".svms:ExemplarSVM", ExemplarSVM, Family.KERNELS, cite="xu2014",
    ),
    MethodInfo(
        "svm", "L-SVM", "Linear SVM",
        "One linear SVM on the pooled source inputs.",
        ".svms:SVM", Shallow, Family.KERNELS,
    ),
]
# fmt: on
