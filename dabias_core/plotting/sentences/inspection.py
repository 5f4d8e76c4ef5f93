"""Sentences of the Inspect pages and of Try an image. Mappings are keyed by run label."""

from collections.abc import Mapping

import numpy as np

from dabias_core.formatting import format_list, pluralize
from dabias_core.plotting.sentences.extremes import describe_extreme, find_extreme, format_names

# Domain separability is a balanced accuracy on 1,000 samples, so chance is 50 +- 3%.
MIXED_SEPARABILITY, UNMIXED_SEPARABILITY = 0.55, 0.9


def describe_domain_mixing(separabilities: Mapping[str, float]) -> str:
    """Say which runs' features mix the domains, given their domain separabilities."""
    lowest = find_extreme(separabilities, "lowest", "{:.0%}")
    if lowest and lowest.value >= UNMIXED_SEPARABILITY:
        subject = (
            "No run mixes" if lowest.candidate_count > 1 else f"{lowest.names[0]} does not mix"
        )
        bound = "" if lowest.is_shared_by_all else "at least "
        return f"{subject} the domains: separability is {bound}{lowest.text}."
    if mixed := [label for label, value in separabilities.items() if value <= MIXED_SEPARABILITY]:
        return f"Domain separability is no better than about chance for {format_names(mixed)}."
    return describe_extreme("Domain separability", separabilities, "lowest", "{:.0%}")


def describe_class_separation(separations: Mapping[str, float]) -> str:
    """Name the run with the highest class separation."""
    return describe_extreme("Class separation", separations, "highest", "{:.2f}")


def describe_selection(
    predictions: Mapping[str, np.ndarray], labels: np.ndarray, target_count: int, noun: str
) -> str:
    """Describe lassoed samples. `labels` is -1 where a sample has none."""
    summary = f"{pluralize(len(labels), noun)} selected, {target_count:,} from the target."
    if not (is_labeled := labels >= 0).any():
        return f"{summary} Without labels, accuracy is unknown."
    accuracies = (
        f"{label} {np.mean((predicted == labels)[is_labeled]):.0%}"
        for label, predicted in predictions.items()
    )
    scope = "" if is_labeled.all() else f" on the {is_labeled.sum():,} with a label"
    return f"{summary} Accuracy{scope}: {format_list(accuracies)}."


def compute_activation_shift(mean_activations: np.ndarray) -> np.ndarray:
    """Compute |target mean - source mean| from standardized means (..., domains), target last."""
    return np.abs(mean_activations[..., -1] - mean_activations[..., :-1].mean(-1))


def describe_activation_shift(mean_activations: Mapping[str, np.ndarray]) -> str:
    """Name the run whose `FiltersResult.mean_activations` shift least from source to target."""
    shifts = {
        label: compute_activation_shift(means).mean() for label, means in mean_activations.items()
    }
    quantity = "The mean activation shift from source to target"
    return describe_extreme(quantity, shifts, "lowest", "{:.2f} standard deviations")


def describe_effective_ranks(ranks: Mapping[str, np.ndarray]) -> str:
    """List each run's effective rank, averaged over the samples."""
    means = (f"{label} {values.mean():.1f}" for label, values in ranks.items())
    return f"Mean effective rank: {format_list(means)}."


def describe_leading_direction(singular_values: Mapping[str, np.ndarray], noun: str) -> str:
    """Describe the Jacobians at one sample. An all-zero Jacobian has no leading direction."""
    squares = {label: np.square(values, dtype=float) for label, values in singular_values.items()}
    fractions = {
        label: values[0] / values.sum() for label, values in squares.items() if values.any()
    }
    sentences = []
    if fractions:
        quantity = f"At this {noun}, the leading direction's fraction of the squared Jacobian norm"
        candidates = dict.fromkeys(squares) | fractions
        sentences.append(describe_extreme(quantity, candidates, "highest", "{:.0%}"))
    if constant := [label for label in squares if label not in fractions]:
        sentences.append(f"The Jacobian of {format_names(constant)} is zero at this {noun}.")
    return " ".join(sentences)


def compute_rms_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the root mean square difference of two byte arrays, as a fraction of 255."""
    return float(np.sqrt(np.mean((first / 255 - second / 255) ** 2)))


def describe_reconstruction_errors(
    pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], noun: str
) -> str:
    """Describe (clean input, output) pairs. Errors in different input spaces are not ranked."""
    errors = {label: compute_rms_difference(*pair) for label, pair in pairs.items()}
    quantity = f"RMS error on these target {noun}s, as a fraction of the displayed range,"
    if len({clean.shape for clean, _ in pairs.values()}) == 1:
        return describe_extreme(quantity, errors, "lowest", "{:.0%}")
    values = format_list(f"{error:.0%} for {label}" for label, error in errors.items())
    return f"{quantity} is {values}. Errors on pixels and on features are not comparable."


def describe_style_transfer(inputs: np.ndarray, outputs: np.ndarray, targets: np.ndarray) -> str:
    """Compare the means of source `inputs` and of their `outputs` with that of `targets`."""
    before, after = (
        compute_rms_difference(samples.mean(0), targets.mean(0)) for samples in (inputs, outputs)
    )
    return (
        f"Their mean differs from the target's by {before:.0%} (RMS) before reconstruction, and "
        f"by {after:.0%} after."
    )


def describe_decoder_consistency(outputs: np.ndarray) -> str:
    """Describe `outputs` (domains, decoders, ...), with the target last."""
    source_mean = outputs[:-1].mean(0)
    source, target = (compute_rms_difference(part, source_mean) for part in np.split(outputs, [-1]))
    return (
        f"Within a column, outputs differ from the sources' mean by {source:.0%} (RMS) for source "
        f"inputs and by {target:.0%} for the target."
    )


def describe_predictions(predicted_classes: Mapping[str, str]) -> str:
    """List the class that each run predicts."""
    return (
        f"{format_list(f'{label} predicts {name}' for label, name in predicted_classes.items())}."
    )
