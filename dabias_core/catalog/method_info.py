"""The catalog entry of a method."""

from dataclasses import dataclass
from enum import StrEnum

from dabias_core.catalog.parameters import Parameters


class Family(StrEnum):
    """The heading under which a method is listed. It has no effect on training."""

    SPARSE = "Sparse features, chapter 3"
    MMD = "MMD in a network, chapter 4"
    AUTOENCODERS = "Autoencoders, chapter 5"
    KERNELS = "Kernels and subspaces, chapter 6"
    CONVOLUTIONAL = "Convolutional networks, chapter 7"
    FEATURES = "Since the thesis: on features"
    NETWORKS = "Since the thesis: networks"
    AUTOMATIC = "Automatic"
    INSTALLED = "From other packages"


@dataclass(frozen=True)
class MethodInfo:
    """A method's names, implementation, hyperparameters and data requirements.

    Parameters
    ----------
    name : str
        The identifier in commands, URLs and requests.
    short : str
        The label in tables and figures. It must be unique.
    title : str
        The full name.
    summary : str
        One sentence that describes the method.
    implementation : str
        The `Method` subclass, as "module:Class". It is imported only when a model is created. A
        leading dot stands for `dabias_core.methods`.
    parameters : type[Parameters]
        The model of its hyperparameters.
    family : Family
        The heading under which it is listed.
    baseline : str, optional
        The name of its ablation: the same method without its adaptation term.
    uses_target : bool
        Whether it trains on unlabeled target samples. If not, `data.target` is empty.
    min_sources : int
        The minimum number of source domains.
    needs_images : bool
        Whether it requires images. It then gets pixels even if the dataset also has an encoder's
        features, and is not offered for tables.
    draws_target : bool
        Whether its decoder is trained on target samples only.
    ceiling : bool
        Whether it is a target-supervised upper bound, trained on the target's labels only.
    cite : str
        A key in `references.bib`, or a complete BibTeX entry.
    version : int
        Part of the run id. Increment it whenever the same request would give another result.
    prefers_images : bool
        Whether it gets pixels if the dataset has both pixels and an encoder's features. Unlike
        with `needs_images`, it also runs on tables.
    """

    name: str
    short: str
    title: str
    summary: str
    implementation: str
    parameters: type[Parameters]
    family: Family = Family.INSTALLED
    baseline: str | None = None
    uses_target: bool = False
    min_sources: int = 1
    needs_images: bool = False
    draws_target: bool = False
    ceiling: bool = False
    cite: str = ""
    version: int = 1
    prefers_images: bool = False

    @property
    def needs(self) -> str:
        """The training data that it requires, as the `needs` field of `dabias methods --json`."""
        if self.ceiling:
            return "the target's labels"
        if self.uses_target:
            return "unlabeled target samples"
        return "two or more sources" if self.min_sources > 1 else "source samples only"

    @property
    def uses_pixels(self) -> bool:
        """Whether it gets pixels from a dataset that has both pixels and an encoder's features."""
        return self.needs_images or self.prefers_images

    @property
    def names_with_baseline(self) -> tuple[str, ...]:
        """The name of its baseline, if it has one, followed by its own."""
        return (self.baseline, self.name) if self.baseline else (self.name,)
