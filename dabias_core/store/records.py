"""The schemas of a job's progress, a run's result and the machine's devices.

The field names are keys in stored JSON files and in the output of the commands.
"""

from pydantic import BaseModel


class LossRecord(BaseModel):
    """One point of the loss curve."""

    fraction: float  # of the whole training
    stage: str
    losses: dict[str, float]  # by the name of the loss term


class EvaluationRecord(BaseModel):
    """Metrics of the features during training, on a fixed sample."""

    fraction: float  # of the whole training
    stage: str
    probed: bool  # the accuracies are a linear probe's, because there was no classifier yet
    source_accuracy: float
    target_accuracy: float | None  # None without target labels
    domain_separability: float
    class_separation: float


class Progress(BaseModel):
    """The state of a running job. A finished run keeps the last one as its history."""

    stage: str = "Starting"
    fraction: float = 0  # of the whole job
    seconds_left: float | None = None
    losses: list[LossRecord] = []
    checkpoints: list[EvaluationRecord] = []
    cloud: list[tuple[float, float]] = []  # the latest features' first two principal components

    @property
    def summary(self) -> str:
        """The stage, with the remaining time if it is known and at least a second."""
        if self.seconds_left is None or self.seconds_left < 1:
            return self.stage
        if self.seconds_left < 90:
            return f"{self.stage}, {self.seconds_left:.0f} s left"
        return f"{self.stage}, {self.seconds_left / 60:.0f} min left"


class Environment(BaseModel):
    """The hardware and libraries of a training. They can change a result in its last digits."""

    device_name: str
    precision: str  # "float32", or "bfloat16" for mixed precision
    thread_count: int
    versions: dict[str, str]  # of Python and the numerical libraries
    unusable_devices: list[str] = []  # GPUs that `auto` skipped, each with the cause


class PartialImport(BaseModel):
    """The photo counts of a dataset that was a random sample of an unfinished import."""

    imported: int
    total: int


class RunResult(BaseModel):
    """The accuracies and metadata of a finished run. Accuracies are fractions."""

    run_id: str
    source_accuracy: float
    target_accuracy: float | None  # None without target labels
    estimated_accuracy: float | None = None  # on the target, without its labels
    fit_seconds: float
    device: str
    selected: dict[str, int | float] = {}  # hyperparameters cross-validated on the sources
    explanation: str = ""  # of the method's own model selection
    validation: dict[str, float] = {}  # source validation accuracy, by selection rule
    environment: Environment | None = None  # store format 2 did not record it
    partial_import: PartialImport | None = None

    @property
    def target_accuracy_text(self) -> str:
        """The target accuracy as a phrase that can precede "on the target"."""
        if self.target_accuracy is None:
            return "an unknown accuracy"
        return f"{self.target_accuracy:.1%}"

    @property
    def partial_import_warning(self) -> str:
        """A sentence for a run that was trained on a sample, and otherwise an empty string."""
        if (counts := self.partial_import) is None:
            return ""
        return (
            f"It was trained on a random {counts.imported:,} of {counts.total:,} photos, "
            "before their import had finished."
        )


class DeviceInfo(BaseModel):
    """One usable device."""

    name: str  # a torch device string, such as "cuda:0"
    description: str


class MachineInfo(BaseModel):
    """The result of probing this machine's devices."""

    threads: int = 1  # torch's intra-op thread count
    devices: list[DeviceInfo]  # in order of preference; the CPU is always last
    unusable_devices: list[str] = []  # GPUs that failed the probe, each with the cause
