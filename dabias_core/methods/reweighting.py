"""Logistic regression, and its corrections for covariate shift and for label shift."""

from torch import Tensor, nn

from dabias_core.catalog import modern_parameters, thesis_parameters
from dabias_core.methods.base import Method
from dabias_core.methods.classifiers import build_classifier_stage
from dabias_core.methods.shallow import Vectorizer
from dabias_core.methods.training import Solve, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.classifiers import LogisticRegression
from dabias_core.nn.domain_classifier import estimate_importance_weights
from dabias_core.nn.inference import apply_in_batches

EM_ITERATION_COUNT = 100


class Logistic(Method):
    """Logistic regression on the flattened inputs of the pooled sources."""

    p: thesis_parameters.Shallow
    classifier: LogisticRegression

    def build(self) -> None:
        self.encoder = nn.Sequential(Vectorizer(self.p.unit_length))
        self.classifier = LogisticRegression(self.classes)

    def stages(self, data: TrainingData) -> list[Stage]:
        return [build_classifier_stage(self, data)]


class Reweighting(Logistic):
    """Weights each sample's loss by (p_target(x) / p_source(x))^flattening (Shimodaira, 2000)."""

    p: modern_parameters.Reweighting

    def stages(self, data: TrainingData) -> list[Stage]:
        def fit_weighted_classifier() -> None:
            source, target = (apply_in_batches(self.encoder, x) for x in (data.x, data.target))
            weights = estimate_importance_weights(source, target) ** self.p.flattening
            self.classifier.sample_weights = weights / weights.mean()
            self.classifier.fit(source, data.y)

        return [Solve("Estimating importance weights", fit_weighted_classifier)]


def estimate_prior_ratios(logits: Tensor, source_priors: Tensor) -> Tensor:
    """Estimate p_target(y) / p_source(y) by the EM algorithm of Saerens et al. (2002).

    Parameters
    ----------
    logits : Tensor of shape (m, class_count)
        The source classifier's logits for the target samples.
    source_priors : Tensor of shape (class_count,)

    Returns
    -------
    Tensor of shape (class_count,)
        Positive, because `source_priors` is added as one pseudo-sample.
    """
    ratios, source_priors = (
        source_priors.new_ones(len(source_priors)),
        source_priors.clamp_min(1e-9),
    )
    for _ in range(EM_ITERATION_COUNT):
        posteriors = (logits + ratios.log()).softmax(1)
        target_priors = (posteriors.sum(0) + source_priors) / (len(logits) + 1)
        ratios = target_priors / source_priors
    return ratios


class LabelShift(Logistic):
    """Adds log(p_target(y) / p_source(y)) to the bias, which is Bayes-optimal under label shift."""

    def stages(self, data: TrainingData) -> list[Stage]:
        def correct_bias() -> None:
            source_priors = data.y.bincount(minlength=self.classes) / len(data.y)
            self.source_state.update({"classifier.bias": self.classifier.bias})
            logits = apply_in_batches(self, data.target)
            self.classifier.bias += estimate_prior_ratios(logits, source_priors).log()

        return [*super().stages(data), Solve("Estimating the class priors", correct_bias)]
