"""The classifier of a method whose `classifier` hyperparameter selects one."""

from torch import nn

from dabias_core.methods.base import Method
from dabias_core.methods.training import Solve
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.classifiers import CLASSIFIERS, Classifier
from dabias_core.nn.inference import apply_in_batches


def build_classifier(name: str, feature_count: int, class_count: int) -> nn.Module:
    """Return a trainable linear layer if `name` is "finetune", else `CLASSIFIERS[name]`."""
    if name == "finetune":
        return nn.Linear(feature_count, class_count)
    return CLASSIFIERS[name](class_count)


def build_classifier_stage(method: Method, data: TrainingData) -> Solve:
    """Return the stage that fits `method.classifier` on the frozen features of `data.x`."""
    classifier = method.classifier
    assert isinstance(classifier, Classifier)

    def fit_classifier() -> None:
        classifier.fit(apply_in_batches(method.encoder, data.x), data.y)

    return Solve("Fitting the classifier", fit_classifier)
