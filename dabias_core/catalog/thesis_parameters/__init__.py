"""The hyperparameters and catalog entries of the methods in Ghifary's thesis, by chapter.

Equation numbers in the descriptions are the thesis's.
"""

from dataclasses import replace

from dabias_core.catalog.thesis_parameters import (
    autoencoders,
    convnets,
    kernel_methods,
    mmd_networks,
    sparse_features,
)
from dabias_core.catalog.thesis_parameters.autoencoders import AE, CAE, DAE, DMTAE, MTAE
from dabias_core.catalog.thesis_parameters.common import Alternating, Pretrained
from dabias_core.catalog.thesis_parameters.convnets import (
    DAN,
    DDC,
    DRCN,
    MLP,
    SCAE,
    SDA,
    AlignedConvNet,
    ConvNet,
    ReverseGrad,
)
from dabias_core.catalog.thesis_parameters.kernel_methods import (
    DAM,
    DICA,
    KPCA,
    LRESVM,
    SCA,
    SSTCA,
    TCA,
    TJM,
    TSC,
    USCA,
    ExemplarSVM,
    GeneralizingSCA,
    GraphSC,
    HingeSVM,
    Projection,
    ReadOut,
    Sampled,
    Shallow,
    UndoBias,
)
from dabias_core.catalog.thesis_parameters.mmd_networks import (
    NN,
    DaNN,
    PretrainedDaNN,
    PretrainedNN,
)
from dabias_core.catalog.thesis_parameters.sparse_features import (
    DBN,
    SAE,
    LocalDBN,
    LocalSparseLayer,
    SparseLayer,
)

# fmt: off
__all__ = [
    "AE", "CAE", "DAE", "DAM", "DAN", "DBN", "DDC", "DICA", "DMTAE", "DRCN", "KPCA", "LRESVM",
    "METHODS", "MLP", "MTAE", "NN", "SAE", "SCA", "SCAE", "SDA", "SSTCA", "TCA", "TJM", "TSC",
    "USCA", "AlignedConvNet", "Alternating", "ConvNet", "DaNN", "ExemplarSVM", "GeneralizingSCA",
    "GraphSC", "HingeSVM", "LocalDBN", "LocalSparseLayer", "Pretrained", "PretrainedDaNN",
    "PretrainedNN", "Projection", "ReadOut", "ReverseGrad", "Sampled", "Shallow", "SparseLayer",
    "UndoBias",
]
# fmt: on

METHODS = [
    replace(info, cite=info.cite or "ghifary2016")
    for chapter in (sparse_features, mmd_networks, autoencoders, kernel_methods, convnets)
    for info in chapter.METHODS
]
