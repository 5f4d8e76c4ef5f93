"""Automatic adaptation: fit several candidates, and select among them without target labels."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

import torch
from torch import Tensor, nn

from dabias_core.catalog import modern_parameters as parameters
from dabias_core.catalog.parameters import Parameters
from dabias_core.catalog.thesis_parameters import Shallow
from dabias_core.formatting import format_list
from dabias_core.methods.base import Method
from dabias_core.methods.batch_norm import AdaBN, BatchNormNet, FixMatch
from dabias_core.methods.feature_alignment import MEDA, Centroids
from dabias_core.methods.model_selection import (
    ADABN,
    FIXMATCH,
    LABEL_SHIFT,
    SOURCE_ONLY,
    compute_neighbor_kappa,
    detect_shift,
    select_ensemble,
    select_network,
)
from dabias_core.methods.reweighting import LabelShift, Logistic
from dabias_core.methods.training import Descent, Solve, Stage, sample_rows
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.graph import build_knn_edges
from dabias_core.nn.inference import apply_in_batches

LOGISTIC_PARAMETERS = Shallow(unit_length=False)
KAPPA_MAX_SAMPLES = 3000
KAPPA_NEIGHBOR_COUNT = 5
NEGATIVE_TRANSFER_MARGIN = 0.03  # the drop in kappa from the source-only model to AdaBN
VOTE_INVERSE_TEMPERATURE = 3  # applied to standardized logits


class EnsembleEncoder(nn.Module):
    """Concatenates the members' standardized logits, as (n, member_count * class_count)."""

    def set_members(self, members: Sequence[nn.Module], logit_stds: Tensor) -> Self:
        """Set the models, and the (member_count,) standard deviations of their logits."""
        self.members, self.logit_stds = nn.ModuleList(members), logit_stds
        return self

    def forward(self, x: Tensor) -> Tensor:
        logits = torch.stack([member(x) for member in self.members], dim=1)
        return ((logits - logits.mean(2, keepdim=True)) / self.logit_stds[:, None]).flatten(1)


class SoftVote(nn.Module):
    """Maps the output of `EnsembleEncoder` to the log of the members' summed probabilities."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.class_count = class_count

    def forward(self, z: Tensor) -> Tensor:
        logits = VOTE_INVERSE_TEMPERATURE * z.unflatten(1, (-1, self.class_count))
        return logits.log_softmax(2).logsumexp(1)


class Unadapted(Method):
    """Auto's source-only baseline: `BatchNormNet` on images, `Logistic` on feature vectors.

    `encoder` and `classifier` are those of the selected candidate, or of the selected ensemble.
    """

    p: parameters.BatchNormNet

    @property
    def has_images(self) -> bool:
        """Whether the inputs are images rather than feature vectors."""
        return self.shape[1] > 1

    def build(self) -> None:
        if self.has_images:
            source_only = self.create_candidate(BatchNormNet, self.p)
        else:
            source_only = self.create_candidate(Logistic, LOGISTIC_PARAMETERS)
        # Forking gives the source-only model the same random stream in Auto and in Unadapted.
        with torch.random.fork_rng([]):
            adapted = self.create_adapted_candidates()
        self.candidates = {"the source-only model": source_only} | adapted
        self.members = nn.ModuleList(self.candidates.values())
        self.chosen: Tensor = nn.Buffer(torch.tensor([SOURCE_ONLY]))  # the selected indices
        self.spreads: Tensor = nn.Buffer(torch.ones(len(self.members)))  # the logits' stds

    def create_candidate(self, method_class: type[Method], p: Parameters) -> Method:
        """Instantiate `method_class` with hyperparameters `p`, for this method's task."""
        return method_class(p, self.shape, self.classes, self.sources, self.bounded)

    def create_adapted_candidates(self) -> dict[str, Method]:
        """Return the candidates after the source-only model, by display name."""
        return {}

    def stages(self, data: TrainingData) -> list[Stage]:
        return self.selected_models[0].stages(data)

    @property
    def selected_models(self) -> list[Method]:
        """The candidates that `chosen` indexes."""
        return [list(self.candidates.values())[index] for index in self.chosen.tolist()]

    @cached_property
    def _ensemble_encoder(self) -> EnsembleEncoder:
        """One instance, so that hooks on `encoder` persist. It is not in the state dict."""
        return EnsembleEncoder()

    @property
    def encoder(self) -> nn.Module:  # type: ignore[override]
        models = self.selected_models
        if len(models) == 1:
            return models[0].encoder
        return self._ensemble_encoder.set_members(models, self.spreads[self.chosen])

    @property
    def classifier(self) -> nn.Module:  # type: ignore[override]
        models = self.selected_models
        return models[0].classifier if len(models) == 1 else SoftVote(self.classes)


class Auto(Unadapted):
    """Fits every candidate, and selects one network on images or an ensemble on feature vectors."""

    p: parameters.FixMatch
    negative_transfer = False  # set if AdaBN lowers the neighbor kappa

    def create_adapted_candidates(self) -> dict[str, Method]:
        create = self.create_candidate
        if self.has_images:
            return {"AdaBN": create(AdaBN, self.p), "FixMatch": create(FixMatch, self.p)}
        pca_parameters = parameters.MEDA.model_validate({"geodesic": False, "components": 64})
        return {
            "label-shift correction": create(LabelShift, LOGISTIC_PARAMETERS),
            "Centroids": create(Centroids, parameters.Centroids.model_validate({})),
            "MEDA": create(MEDA, parameters.MEDA.model_validate({})),
            "MEDA on principal components": create(MEDA, pca_parameters),
        }

    def stages(self, data: TrainingData) -> list[Stage]:
        candidate_stages = [candidate.stages(data) for candidate in self.candidates.values()]
        if self.has_images:  # AdaBN reuses the source-only network, and runs only its last stage
            self_training = candidate_stages[FIXMATCH][0]
            candidate_stages[ADABN] = [
                Solve("", self.copy_source_network),
                candidate_stages[ADABN][-1],
                Solve("", partial(self.check_negative_transfer, self_training, data)),
            ]
        stages = candidate_stages[SOURCE_ONLY]
        for index, name in list(enumerate(self.candidates))[1:]:
            for stage in [
                Solve("", partial(self.set_selection, [index])),
                *candidate_stages[index],
            ]:
                stage.name = f"Fitting {name}"
                stages.append(stage)
        return [*stages, Solve("Selecting a model", partial(self.finalize_selection, data))]

    def set_selection(self, indices: list[int]) -> None:
        """Make the candidates at `indices` the ones that `forward` uses."""
        self.chosen = self.chosen.new_tensor(indices)

    def copy_source_network(self) -> None:
        """Load the trained source-only network into the AdaBN candidate."""
        self.members[ADABN].load_state_dict(self.members[SOURCE_ONLY].state_dict())

    def check_negative_transfer(self, self_training: Stage, data: TrainingData) -> None:
        """Skip FixMatch's `self_training` stage if AdaBN lowers the neighbor kappa.

        FixMatch builds on AdaBN: it would reinforce AdaBN's errors, and still raise its own kappa.
        """
        assert isinstance(self_training, Descent)
        source_only_kappa, adabn_kappa = self.evaluate_candidates(data, candidate_count=2)
        if adabn_kappa < source_only_kappa - NEGATIVE_TRANSFER_MARGIN:
            self_training.objectives, self.negative_transfer = [], True

    def evaluate_candidates(self, data: TrainingData, candidate_count: int) -> list[float]:
        """Return the neighbor kappa of the leading candidates, and set their `spreads`."""
        x = sample_rows(data.target, KAPPA_MAX_SAMPLES)
        edges, kappas = build_knn_edges(x.flatten(1), KAPPA_NEIGHBOR_COUNT), []
        for index, candidate in enumerate(list(self.members)[:candidate_count]):
            logits = apply_in_batches(candidate.eval(), x)
            self.spreads[index] = logits.var(1, correction=0).mean().sqrt() + 1e-9
            kappas.append(compute_neighbor_kappa(logits.argmax(1), edges))
        return kappas

    def select_candidates(self, data: TrainingData) -> tuple[list[int], str]:
        """Return the indices of the selected candidates, and a clause that gives the reason."""
        if self.negative_transfer:
            return [SOURCE_ONLY], (
                "AdaBN lowered the agreement between neighboring target samples. That indicates "
                "label shift, under which alignment causes negative transfer"
            )
        if not self.has_images:
            source_bias = self.members[SOURCE_ONLY].get_buffer("classifier.bias")
            corrected_bias = self.members[LABEL_SHIFT].get_buffer("classifier.bias")
            if not detect_shift(data, torch.ones_like(source_bias)):
                return [SOURCE_ONLY], "an MMD test detects no shift between sources and target"
            if not detect_shift(data, (corrected_bias - source_bias).exp()):
                return [LABEL_SHIFT], "label shift explains the whole detected shift"
        kappas = self.evaluate_candidates(data, len(self.candidates))
        scores = zip(self.candidates, kappas, strict=True)
        summary = ", ".join(f"{kappa:.2f} for {name}" for name, kappa in scores)
        reason = f"of the agreement between neighboring target samples (Cohen's kappa {summary})"
        return select_network(kappas) if self.has_images else select_ensemble(kappas), reason

    def finalize_selection(self, data: TrainingData) -> None:
        """Apply the result of `select_candidates`, and describe it in `explanation`."""
        indices, reason = self.select_candidates(data)
        self.set_selection(indices)
        names = [list(self.candidates)[index] for index in indices]
        selection = f"an ensemble of {format_list(names)}" if len(names) > 1 else names[0]
        verb = "Kept" if indices == [SOURCE_ONLY] else "Selected"
        self.explanation = f"{verb} {selection}, because {reason}."
