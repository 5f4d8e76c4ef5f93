"""Every effect that a lesson claims holds on the runs that it shows. All tests share one store."""

from functools import cache
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from dabias_core.jobs import lifecycle
from dabias_core.lessons.parser import load_lessons
from dabias_core.lessons.precompute import compute_scene
from dabias_core.lessons.scenes import SCENES
from dabias_core.store.home import Store
from tests.browser_helpers import serve_store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lesson_store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("lessons"))
    yield store
    lifecycle.stop_all_jobs(store)


@pytest.fixture(scope="module")
def compute_values(lesson_store):
    """A function from a scene's name and selected options to its placeholders, as attributes."""

    @cache
    def compute_values(name, *selection):
        scene = SCENES[name]
        output = compute_scene(lesson_store, scene, selection or scene.default_selection)
        return SimpleNamespace(**output.placeholders)

    return compute_values


@pytest.fixture(scope="module")
def lesson_url(lesson_store, compute_values):
    """A class-mode dashboard, on the store with every scene's default results."""
    for name in SCENES:
        compute_values(name)
    with serve_store(lesson_store, class_mode=True) as url:
        yield url


def test_lesson_1_domains_are_separable_and_the_control_is_not(compute_values):
    assert compute_values("domain_quiz").answer in load_lessons()[0].steps[0].answers
    for target in SCENES["domain_classifier"].options:
        values = compute_values("domain_classifier", target)
        assert values.accuracy > 0.9
        assert 0.44 < values.control_accuracy < 0.56


def test_lesson_2_accuracy_drops_across_domains(compute_values):
    matrix = compute_values("transfer_matrix")
    assert matrix.target_accuracy < matrix.source_accuracy - 0.3
    for model in SCENES["rotation"].options:
        values = compute_values("rotation", model)
        assert values.accuracy_at_0 > values.accuracy_at_15 > values.accuracy_at_0 - 0.15
        assert values.accuracy_at_75 < values.accuracy_at_45 < values.accuracy_at_0 - 0.35


def test_lesson_3_each_shift_needs_its_own_correction(compute_values):
    covariate, label, concept, shortcut = map(
        compute_values, ("covariate_shift", "label_shift", "concept_shift", "shortcut")
    )
    assert covariate.target_accuracy + 0.1 < covariate.source_accuracy
    assert covariate.target_accuracy + 0.1 < covariate.adapted_accuracy
    assert label.adapted_accuracy > label.target_accuracy + 0.05
    assert max(concept.target_accuracy, concept.adapted_accuracy) < 0.25
    assert shortcut.target_accuracy < shortcut.source_accuracy - 0.3


def test_lesson_4_the_mmd_grows_with_a_translation_and_misses_swapped_classes(compute_values):
    shifts = SCENES["witness_function"].options
    statistics = [compute_values("witness_function", shift).squared_mmd for shift in shifts]
    assert statistics == sorted(statistics)
    assert compute_values("permutation_test").p_value > 0.05
    assert compute_values("permutation_test", "Large").p_value < 0.05
    translated, rotated = compute_values("error_bound"), compute_values("error_bound", "Rotation")
    assert translated.last_distance > 4 * translated.first_distance
    assert translated.last_error > translated.first_error + 0.3
    assert rotated.last_distance < 2 * rotated.first_distance
    assert rotated.last_error > 0.9


def test_lesson_5_a_moderate_mmd_penalty_is_best(compute_values):
    zero, moderate, large = (compute_values("mmd_penalty", weight) for weight in ("0", "1", "100"))
    assert abs(zero.accuracy - zero.baseline_accuracy) < 0.05
    assert moderate.accuracy > max(moderate.baseline_accuracy, large.accuracy) + 0.1
    assert moderate.separability < moderate.baseline_separability - 0.1
    assert large.class_separation < moderate.class_separation / 2


def test_lesson_5_the_domain_scatter_adds_the_most(compute_values):
    total = compute_values("scatter_terms", "Total")
    between, domain, within = (
        compute_values("scatter_terms", "Total", term).accuracy
        for term in ("Between classes", "Domain", "Within classes")
    )
    assert total.accuracy == pytest.approx(total.baseline_accuracy, abs=0.01)
    assert domain > max(between, within, total.accuracy) + 0.1


def test_lesson_6_sparsity_and_more_sources_lower_the_effective_rank(compute_values):
    dense, sparse = compute_values("sparsity", "0"), compute_values("sparsity")
    assert sparse.rank < 0.7 * dense.rank
    for values in (dense, sparse):
        assert values.accuracy > values.baseline_accuracy + 0.3
        assert values.border_fraction < values.baseline_border_fraction / 3
    two, five = (compute_values("multi_task_autoencoder", count) for count in ("Two", "Five"))
    assert five.rank < two.rank < two.baseline_rank
    assert five.accuracy > five.baseline_accuracy


def test_lesson_7_drcn_transfers_style_but_augmentation_explains_its_gain(compute_values):
    reconstruction = compute_values("reconstruction")
    assert reconstruction.input_brightness < 0.05
    assert reconstruction.output_brightness > 0.8
    unfair, fair = (compute_values("ablation", option) for option in SCENES["ablation"].options)
    assert unfair.gain > 15
    assert unfair.verdict == "beats"
    assert fair.gain < unfair.gain / 4


def test_lesson_8_each_pitfall_occurs(compute_values):
    embedding, transfer, leakage = map(
        compute_values, ("misleading_embedding", "negative_transfer", "data_leakage")
    )
    assert embedding.target_accuracy < 0.5
    assert embedding.source_accuracy > 0.9
    assert transfer.adapted_accuracy < transfer.target_accuracy - 0.15
    selections = [compute_values("selection_bias", count) for count in ("1", "2", "8")]
    biases = [values.reported_accuracy - values.held_out_accuracy for values in selections]
    assert abs(biases[0]) < 0.015 < biases[1] < biases[2]
    assert leakage.leaked_accuracy > leakage.held_out_accuracy + 0.05


def locate_answers(page):
    return page.locator(".st-key-answers").get_by_role("button")


def test_every_step_works_by_keyboard_on_a_phone(lesson_url, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{lesson_url}/lessons?lesson=1&step=1")
    main = page.get_by_test_id("stMain")
    for lesson in load_lessons():
        for number, step in enumerate(lesson.steps, start=1):
            expect(page.get_by_role("heading", name=step.title)).to_be_visible()
            expect(page).to_have_url(f"{lesson_url}/lessons?lesson={lesson.number}&step={number}")
            answer_index = step.answers.index(step.correct_answer or step.answers[0])
            feedback = page.get_by_text("Open in the dashboard" if step.scene else "Yes.")
            expect(feedback).to_have_count(0)
            locate_answers(page).nth(answer_index).press("Space")
            expect(feedback).to_be_visible()
            assert main.evaluate("element => element.scrollWidth <= element.clientWidth")
            page.keyboard.press("PageDown")
    expect(page.get_by_role("heading", name="Lessons")).to_be_visible()


@pytest.mark.parametrize(
    ("query", "heading", "method"),
    [("lesson=5&step=1", "Embeddings", "DaNN"), ("lesson=3&step=2", "Playground", "Label shift")],
)
def test_a_step_opens_its_results_in_the_dashboard(lesson_url, page, query, heading, method):
    page.goto(f"{lesson_url}/lessons?{query}")
    locate_answers(page).first.press("Space")
    page.get_by_role("button", name="Open in the dashboard").click()
    expect(page.get_by_role("heading", name=heading)).to_be_visible()
    expect(page.locator(".plot").get_by_text(method).first).to_be_visible()
