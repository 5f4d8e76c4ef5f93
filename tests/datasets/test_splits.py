"""Grouped splits, and the seeds of a run's few-shot subsets and validation split."""

import hashlib
import json

import numpy as np
import pytest

from dabias_core.catalog.request import Request
from dabias_core.catalog.sweeps import Sweep
from dabias_core.datasets.splits import (
    assign_group_folds,
    select_group_holdout,
    split_imported_samples,
    split_request,
)
from dabias_core.experiments.requests import make_baseline_request, make_request
from dabias_core.experiments.sweeps.plan import make_sweep_plan

SUBSETS = [{"source_images": 5}, {"target_labels": 3}, {"validation": 0.2}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 0, 0, 1, 1]),
        ({"order": "id"}, [1, 0, 1, 0, 1, 0]),
        ({"order": np.array([1, 2, 0, 3])}, [1, 0, 1, 1, 0, 0]),
        ({"strata": np.array([0, 1, 1, 0, 1, 1])}, [0, 0, 0, 1, 1, 0]),
    ],
    ids=["appearance", "id", "permutation", "stratified"],
)
def test_groups_are_assigned_to_folds_round_robin(options, expected):
    groups = np.array([9, 2, 9, 7, 5, 2])
    assert assign_group_folds(groups, 2, **options).tolist() == expected


def test_holdout_takes_whole_groups_and_a_fraction_of_each_stratum():
    groups = np.tile(np.arange(30), 3)
    strata = (groups >= 20).astype(int)
    masks = [select_group_holdout(groups, 0.2, strata=strata, seed=seed) for seed in (0, 1)]
    for mask in masks:
        assert np.bincount(strata[mask]).tolist() == [4 * 3, 2 * 3]
        assert not set(groups[mask]) & set(groups[~mask])
    assert not np.array_equal(*masks)


def test_import_holds_out_a_quarter_and_the_unlabeled_duplicates_of_it():
    domains, groups = np.repeat([0, 1], [16, 20]), np.r_[0:16, 0:20]
    labels = np.r_[np.arange(16) % 2, np.full(20, -1)]
    training_mask, test_mask = split_imported_samples(domains, labels, groups)
    # Dataset fingerprints, and so run IDs, depend on exactly these indices.
    assert np.flatnonzero(test_mask[:16]).tolist() == [3, 10, 12, 13]
    assert training_mask.tolist() == [*~test_mask[:16], *~test_mask[:16], *[True] * 4]
    assert test_mask[16:].all()


def make_sca_request(dataset, seed, settings):
    return make_request(
        dataset, dataset.make_task(["0", "15"], "30"), "sca", "quick", seed, settings
    )


def load_as_released(request):
    """Return the request as release 1.0.0 stored it, and the id that it had there."""
    stored = request.model_dump(mode="json", exclude={"split_seed"})
    run_id = hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()[:12]
    return Request.model_validate(stored), run_id


@pytest.mark.parametrize("settings", SUBSETS, ids=str)
def test_each_seed_draws_other_indices_and_shares_them_with_its_baseline(small_vectors, settings):
    requests = [make_sca_request(small_vectors, seed, settings) for seed in range(3)]
    splits = [split_request(small_vectors, request) for request in requests]
    assert len({tuple(split.train_indices) for split in splits}) == 3
    for request, split in zip(requests, splits, strict=True):
        np.testing.assert_equal(
            split_request(small_vectors, make_baseline_request(small_vectors, request)), split
        )
        np.testing.assert_array_equal(
            small_vectors.count_per_class(split.train_indices),
            small_vectors.count_per_class(splits[0].train_indices),
        )
        assert (np.diff(small_vectors.domains[split.train_indices]) >= 0).all()
        target_indices = split.train_indices[
            small_vectors.get_domain_mask(["30"])[split.train_indices]
        ]
        assert not np.isin(target_indices, split.test_indices).any()


def test_subset_has_the_same_origins_in_every_source_for_every_target(small_vectors):
    indices = split_request(
        small_vectors, make_sca_request(small_vectors, 1, {"source_images": 5})
    ).train_indices
    np.testing.assert_array_equal(*small_vectors.origins[indices].reshape(2, -1))
    for target in ("15", "30"):
        task = small_vectors.make_task("0", target)
        request = make_request(small_vectors, task, "raw", seed=1, settings={"source_images": 5})
        np.testing.assert_array_equal(
            split_request(small_vectors, request).train_indices, indices[:50]
        )


@pytest.mark.parametrize("settings", SUBSETS, ids=str)
def test_released_request_keeps_its_id_indices_and_baseline(small_vectors, settings):
    request = make_sca_request(small_vectors, 2, settings)
    released, released_id = load_as_released(request)
    assert released.id == released_id != request.id
    assert released.label != request.label
    assert Request.model_validate_json(request.model_dump_json()) == request
    first_split = split_request(small_vectors, make_sca_request(small_vectors, 0, settings))
    np.testing.assert_equal(split_request(small_vectors, released), first_split)
    np.testing.assert_equal(
        split_request(small_vectors, make_baseline_request(small_vectors, released)), first_split
    )


@pytest.mark.parametrize(("seed", "settings"), [(0, {"source_images": 5}), (2, {})])
def test_request_whose_indices_are_unchanged_keeps_its_id(small_vectors, seed, settings):
    request = make_sca_request(small_vectors, seed, settings)
    assert request.id == load_as_released(request)[1]


def test_sweep_draws_one_validation_split_per_seed(small_digits):
    tasks = [{"source": "0", "target": "30"}]
    plan = make_sweep_plan(small_digits, Sweep(dataset="d", tasks=tasks, methods="sca", trials=2))
    splits = {
        (request.seed, tuple(split_request(small_digits, request).validation_indices))
        for request in plan.requests
    }
    validation_splits = [indices for _, indices in splits if indices]
    assert len(validation_splits) == len(set(validation_splits)) == 3
