"""The base classes of hyperparameter models, and how their defaults are resolved."""

from dataclasses import dataclass
from math import inf, prod
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Effort = Literal["quick", "standard", "thesis"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
Presets = dict[Effort, dict[str, Any]]
# By hyperparameter name: a factor f, for the range from default / f to default * f, or the choices.
SearchSpace = dict[str, float | tuple[Any, ...]]
InactiveReasons = dict[str, str]  # by hyperparameter name, a clause that says why it has no effect

Epochs = Annotated[float, Field(gt=0, le=100_000)]
Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[
    tuple[Width, ...],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
]
Proportion = Annotated[float, Field(ge=0, le=0.95)]
LossWeight = Annotated[float, Field(ge=0, le=1e6)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]


@dataclass(frozen=True)
class EpochBudget:
    """A preset number of epochs that keeps the training time independent of the dataset's size.

    Parameters
    ----------
    sample_count : int
        The total number of samples to process.
    max_epochs : float
        An upper limit, against overfitting a small dataset.
    scales_with_input_size : bool
        Whether a sample counts in proportion to its size, relative to a 28 x 28 image.
    includes_unlabeled : bool
        Whether an epoch also passes over the unlabeled samples.
    """

    sample_count: int
    max_epochs: float = inf
    scales_with_input_size: bool = True
    includes_unlabeled: bool = False

    def compute_epochs(
        self, labeled_count: int, unlabeled_count: int, shape: tuple[int, ...]
    ) -> float:
        """Return the number of epochs, to two significant digits, for inputs of `shape`."""
        epoch_size = labeled_count + unlabeled_count if self.includes_unlabeled else labeled_count
        sample_cost = max(0.5, prod(shape) / 28**2) if self.scales_with_input_size else 1
        return float(f"{min(self.max_epochs, self.sample_count / sample_cost / epoch_size):.2g}")


@dataclass(frozen=True)
class TaskTraits:
    """The properties of a task that decide whether a hyperparameter has any effect."""

    has_images: bool  # the method gets images, not feature vectors
    bounded: bool  # its inputs lie between 0 and 1
    source_count: int
    has_shared_originals: bool  # some source samples are views of one original


def mark_inactive(names: str, condition: bool, reason: str) -> InactiveReasons:
    """Map each of the space-separated `names` to `reason` if `condition` holds, else return {}."""
    return dict.fromkeys(names.split(), reason) if condition else {}


class Parameters(BaseModel):
    """The hyperparameters of a method. The fields here, which every method has, set the data split.

    A field's description is its tooltip and its entry in the manual.

    Attributes
    ----------
    presets : dict
        By effort, the values that replace the fields' defaults. It is merged with the base
        classes', so a subclass lists only what differs.
    search : dict
        The `SearchSpace` of a sweep, merged in the same way.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    presets: ClassVar[Presets] = {}
    search: ClassVar[SearchSpace] = {}

    source_images: Count | Literal["all"] = Field(
        default="all",
        description="Number of labeled samples per class in each source, or 'all'. "
        "The seed selects them; seed 0 takes the first.",
    )
    target_labels: Annotated[int, Field(ge=0, le=10_000_000)] | Literal["all", "only"] = Field(
        default=0,
        description="Number of labeled target samples per class, for semi-supervised adaptation. "
        "The seed selects them, and they are excluded from the test set. 'all' uses the target's "
        "whole training set; 'only' uses it instead of the sources.",
    )
    validation: float = Field(
        default=0,
        ge=0,
        le=0.5,
        description="Fraction of the source samples held out for model selection.",
    )

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        """Return the hyperparameters that have no effect on `task`, given the other values."""
        return {}

    @classmethod
    def get_search_space(cls) -> SearchSpace:
        """Return `search`, merged over the class and its bases."""
        search_space: SearchSpace = {}
        for base in reversed(cls.__mro__):
            search_space |= vars(base).get("search", {})
        return search_space

    @classmethod
    def get_preset(cls, effort: Effort) -> dict[str, Any]:
        """Return `presets[effort]`, merged over the class and its bases."""
        preset: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            preset |= vars(base).get("presets", {}).get(effort, {})
        return preset

    @classmethod
    def resolve_defaults(
        cls,
        effort: Effort,
        protocol: dict[str, Any],
        sample_counts: tuple[int, int],
        shape: tuple[int, ...],
    ) -> dict[str, Any]:
        """Compute the default of every hyperparameter for one task.

        Parameters
        ----------
        effort : {"quick", "standard", "thesis"}
        protocol : dict
            The dataset's values, each given directly or as a dict by effort. They override the
            preset, except at the effort "thesis".
        sample_counts : tuple of int
            The numbers of labeled and of unlabeled training samples.
        shape : tuple of int
            The shape of one input.

        Returns
        -------
        dict
            The value by name, with each `EpochBudget` converted to a number of epochs.
        """
        preset = cls.get_preset(effort)
        protocol = {
            name: value.get(effort) if isinstance(value, dict) else value
            for name, value in protocol.items()
        }
        values = {name: field.default for name, field in cls.model_fields.items()}
        values |= protocol | preset if effort == "thesis" else preset | protocol
        for name, value in values.items():
            if isinstance(value, EpochBudget):
                values[name] = value.compute_epochs(*sample_counts, shape)
        return values


class Gradient(Parameters):
    """The hyperparameters of training by gradient descent."""

    epochs: Epochs = Field(description="Number of passes over the labeled samples.")
    batch_size: int = Field(128, ge=2, le=4096, description="Number of samples per mini-batch.")
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = Field(
        "adam", description="Optimization algorithm."
    )
    learning_rate: float = Field(1e-3, gt=0, le=10, description="Initial learning rate.")
    momentum: Proportion = Field(0, description="Momentum of SGD and RMSprop.")
    weight_decay: float = Field(0, ge=0, le=1, description="L2 penalty on the weights.")
    anneal: Proportion = Field(
        0.3, description="Final fraction of training over which the learning rate decays to 0."
    )

    presets: ClassVar[Presets] = {"thesis": {"anneal": 0}}
    search: ClassVar[SearchSpace] = {"learning_rate": 3, "weight_decay": 10}

    def find_inactive(self, task: TaskTraits) -> InactiveReasons:
        return super().find_inactive(task) | mark_inactive(
            "momentum", self.optimizer not in ("sgd", "rmsprop"), f"optimizer is {self.optimizer}"
        )
