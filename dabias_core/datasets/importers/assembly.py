"""The last steps of every import: encoding names, grouping duplicates, splitting and counting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dabias_core.catalog.imports import MAX_CLASSES, MAX_DOMAINS, MIN_SAMPLES
from dabias_core.datasets.dataset import Dataset, rank_within_groups
from dabias_core.datasets.duplicates import find_duplicate_groups
from dabias_core.datasets.importers.names import encode_names
from dabias_core.datasets.splits import split_imported_samples
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import (
    DomainCounts,
    DuplicateItem,
    ImportManifest,
    PreprocessingConfig,
    SkippedItem,
)

MAX_LISTED_DUPLICATES = 1000


def validate_domains_and_classes(domains: Sequence[str], labels: Sequence[str]) -> None:
    """Check the domain, class and sample counts, given each sample's domain and label."""
    domain_names, domain_indices = encode_names(domains, sort=False)
    if len(domain_names) < 2:
        raise DabiasError(
            "The data has only one domain, and at least two are needed; give each as DOMAIN=PATH, "
            "as a directory within PATH, or in a column called 'domain'."
        )
    if len(domain_names) > MAX_DOMAINS:
        raise DabiasError(
            f"The data has {len(domain_names):,} domains, over the limit of {MAX_DOMAINS}; if they "
            "are classes, give each domain as DOMAIN=PATH, or set the layout."
        )
    if (class_count := len(encode_names(labels)[0])) > MAX_CLASSES:
        raise DabiasError(
            f"The data has {class_count:,} classes, over the limit of {MAX_CLASSES:,}; check which "
            "column or directory level holds the labels."
        )
    if (sample_counts := np.bincount(domain_indices)).min() < MIN_SAMPLES:
        raise DabiasError(
            f"Domain {domain_names[sample_counts.argmin()]!r} has only {sample_counts.min()} "
            f"usable samples; give it {MIN_SAMPLES} or more."
        )


def _check_splits_not_empty(dataset: Dataset) -> None:
    for domain in dataset.domain_names:
        is_usable = (dataset.labels >= 0) | (not dataset.has_labels(domain))
        splits = (dataset.get_split_indices([domain], test=test) for test in (False, True))
        if not all(is_usable[indices].any() for indices in splits):
            raise DabiasError(
                f"Domain {domain!r} has too few distinct samples per class for a test split; add "
                "samples, or check which column or directory level holds the labels."
            )


def assemble_dataset(
    name: str, domains: Sequence[str], labels: Sequence[str], is_image: bool, **fields: Any
) -> Dataset:
    """Build and split an imported dataset.

    Parameters
    ----------
    domains, labels : sequence of n str
        Each sample's domain name and class name. A blank label marks an unlabeled sample.
    is_image : bool
        Whether the samples are images. Otherwise duplicates are found in `fields["features"]`.
    **fields
        The remaining fields of `Dataset`, such as `images`, with samples in the same order.
    """
    validate_domains_and_classes(domains, labels)
    domain_names, domain_indices = encode_names(domains, sort=False)
    classes, class_indices = encode_names(labels)
    origins = find_duplicate_groups(fields["images" if is_image else "features"], is_image)
    training_mask, test_mask = split_imported_samples(domain_indices, class_indices, origins)
    dataset = Dataset.from_arrays(
        name=name,
        classes=classes,
        domain_names=domain_names,
        colour_domains=domain_names if is_image else (),
        labels=class_indices,
        test=test_mask,
        training=training_mask,
        origins=origins,
        domains=domain_indices,
        **fields,
    )
    _check_splits_not_empty(dataset)
    return dataset


def _count_by_domain(dataset: Dataset) -> dict[str, DomainCounts]:
    is_duplicate, counts_by_domain = rank_within_groups(dataset.origins) > 0, {}
    for name in dataset.domain_names:
        mask = dataset.get_domain_mask([name])
        counts = zip(dataset.classes, dataset.count_per_class(mask).tolist(), strict=True)
        class_counts = {label: count for label, count in counts if count}
        missing_classes = [label for label in dataset.classes if label not in class_counts]
        counts_by_domain[name] = DomainCounts(
            samples=int(mask.sum()),
            classes=class_counts,
            missing_classes=missing_classes if class_counts else [],
            duplicates=int(is_duplicate[mask].sum()),
        )
    return counts_by_domain


def _list_duplicates(dataset: Dataset) -> list[DuplicateItem]:
    def format_names(indices: np.ndarray) -> list[str]:
        domains, names = dataset.get_domain_names(indices), dataset.get_sample_names(indices)
        return [f"{domain}: {name}" for domain, name in zip(domains, names, strict=True)]

    _, first_indices, groups = np.unique(dataset.origins, return_index=True, return_inverse=True)
    indices = np.flatnonzero(rank_within_groups(dataset.origins))[:MAX_LISTED_DUPLICATES]
    pairs = zip(format_names(indices), format_names(first_indices[groups[indices]]), strict=True)
    return [DuplicateItem(item=item, original=original) for item, original in pairs]


def build_manifest(
    dataset: Dataset, skipped: list[SkippedItem], config: PreprocessingConfig, **fields: Any
) -> ImportManifest:
    """Count the samples and duplicates of `dataset`. `fields` are other fields of the manifest."""
    return ImportManifest(
        name=dataset.name,
        fingerprint=dataset.fingerprint,
        domains=_count_by_domain(dataset),
        skipped=skipped,
        duplicates=_list_duplicates(dataset),
        recipe=config,
        **fields,
    )
