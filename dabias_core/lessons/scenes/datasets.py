"""Scenes that detect dataset bias in the bundled digits, and measure the accuracy it costs."""

from statistics import fmean

from dabias_core.catalog.datasets import COLOR_LABEL_AGREEMENT, ROTATION_ANGLES
from dabias_core.formatting import format_list
from dabias_core.lessons.client import LessonClient
from dabias_core.lessons.scene import DashboardLink, SceneOutput, define_scene
from dabias_core.lessons.scenes.common import (
    OPTDIGITS_TASK,
    build_dashboard_link,
    build_example_gallery,
    get_target_accuracy,
)
from dabias_core.plotting import audit_report, gallery, percentages
from dabias_core.plotting.serialization import serialize_figure

QUIZ_DOMAINS = ("mnist", "optdigits", "optdigits", "mnist", "optdigits", "mnist")
QUIZ_OFFSET = 22  # into a domain's examples, past those that are shown with their domain
ERROR_EXAMPLE_COUNT = 7


@define_scene("domain_quiz", placeholders=("answer",))
def build_domain_quiz_scene(client: LessonClient, _: None) -> SceneOutput:
    """Show examples of two domains, and further images whose domains the student guesses."""
    dataset = client.get_dataset("digits")
    examples = build_example_gallery(client, "digits", ["mnist", "optdigits"])
    indices = [
        dataset.examples(domain, 30)[position]
        for position, domain in enumerate(QUIZ_DOMAINS, start=QUIZ_OFFSET)
    ]
    domains_by_number = {str(number): domain for number, domain in enumerate(QUIZ_DOMAINS, start=1)}
    image_row = "Mystery", gallery.build_sample_tiles(dataset, indices)
    answer_row = "", [gallery.build_annotated_label("", domain) for domain in QUIZ_DOMAINS]
    header = list(domains_by_number)
    answer = format_list(number for number in header if domains_by_number[number] == "optdigits")
    return SceneOutput(
        [examples + gallery.build_table([image_row], header, size=88)],
        [examples + gallery.build_table([image_row, answer_row], header, size=88)],
        {"answer": answer},
        DashboardLink("datasets", client.make_task(OPTDIGITS_TASK)),
    )


@define_scene(
    "domain_classifier",
    "Tell mnist from",
    {name: name for name in ("optdigits", "printed", "mnist-m")},
    placeholders=("target", "accuracy", "control_accuracy"),
)
def build_domain_classifier_scene(client: LessonClient, target: str) -> SceneOutput:
    """Compare the domain classifier's accuracy with that of its no-shift control."""
    task = client.make_task(("digits", ["mnist"], target))
    audit, examples = client.get_audit(task), build_example_gallery(client, "digits", task.domains)
    assert audit.control
    accuracy, control_accuracy = audit.gap.accuracy[0], audit.control.accuracy[0]
    figure = percentages.build_bar_figure(
        {f"mnist or {target}?": accuracy, "mnist or mnist?": control_accuracy},
        "Domain classifier accuracy",
        chance_level=0.5,
    )
    return SceneOutput(
        [examples],
        [examples, serialize_figure(figure, "Accuracy of the domain classifier and its control")],
        {"target": target, "accuracy": accuracy, "control_accuracy": control_accuracy},
        DashboardLink("bias", task),
    )


@define_scene(
    "transfer_matrix",
    "Train on",
    {name: name for name in ("mnist", "optdigits", "printed", "mnist-m")},
    placeholders=("source", "source_accuracy", "target_accuracy"),
)
def build_transfer_matrix_scene(client: LessonClient, source: str) -> SceneOutput:
    """Show the cross-domain accuracy matrix, and the errors on the hardest target of `source`."""
    task, dataset = client.make_task(OPTDIGITS_TASK), client.get_dataset("digits")
    audit = client.get_audit(task)
    cells = {cell.tested: cell for cell in audit.matrix if cell.trained == source}
    source_accuracy = cells.pop(source).accuracy
    target_accuracy = fmean(cell.accuracy for cell in cells.values())
    worst_cell = min(cells.values(), key=lambda cell: cell.accuracy)
    errors = worst_cell.mistakes.model_copy(
        update={
            "caption": f"Misclassified in {worst_cell.tested}",
            "rows": worst_cell.mistakes.rows[:ERROR_EXAMPLE_COUNT],
        }
    )
    return SceneOutput(
        [build_example_gallery(client, "digits", dataset.domain_names)],
        [
            audit_report.render_transfer_matrix(audit, marked=source),
            audit_report.render_examples(dataset, [errors]),
        ],
        {"source": source, "source_accuracy": source_accuracy, "target_accuracy": target_accuracy},
        DashboardLink("bias", task),
    )


@define_scene(
    "rotation",
    "Model",
    {"Convolutional network": "convnet", "Small network": "nn", "Nearest neighbor": "raw"},
    placeholders=[f"accuracy_at_{angle}" for angle in ROTATION_ANGLES],
)
def build_rotation_scene(client: LessonClient, method: str) -> SceneOutput:
    """Plot the accuracy of a model trained on upright digits against the test digits' angle."""
    dataset = client.get_dataset("rotated-digits")
    source, *targets = domains = list(map(str, ROTATION_ANGLES))
    runs = client.get_runs(
        *(client.make_request((dataset.name, [source], target), method) for target in targets)
    )
    accuracies = [runs[0].result.source_accuracy, *map(get_target_accuracy, runs)]
    indices = [dataset.examples(domain, 1, 3)[0] for domain in domains]
    examples = gallery.build_table(
        [("", gallery.build_sample_tiles(dataset, indices))], [f"{name}°" for name in domains]
    )
    labels = [f"{accuracy:.0%}" for accuracy in accuracies]
    figure = percentages.build_line_figure(
        ROTATION_ANGLES, accuracies, labels, "Rotation, in degrees", "Accuracy"
    ).update_xaxes(tickvals=ROTATION_ANGLES)
    return SceneOutput(
        [examples],
        [serialize_figure(figure, "Accuracy against rotation"), examples],
        {f"accuracy_at_{name}": value for name, value in zip(domains, accuracies, strict=True)},
        build_dashboard_link("compare", runs[2:3]),
    )


@define_scene(
    "shortcut",
    "Colors in the target",
    {"Random": "untied", "Mostly as in the source": "tied-85"},
    placeholders=("source_accuracy", "target_accuracy", "color_agreement"),
)
def build_shortcut_scene(client: LessonClient, target: str) -> SceneOutput:
    """Train where color predicts the label, and test where it does so less."""
    source = "tied-95"
    (run,) = client.get_runs(client.make_request(("colored-digits", [source], target), "nn"))
    examples = build_example_gallery(client, "colored-digits", [source, target], label=3)
    source_accuracy, target_accuracy = run.result.source_accuracy, get_target_accuracy(run)
    figure = percentages.build_bar_figure(
        {f"{source} (source)": source_accuracy, f"{target} (target)": target_accuracy}, "Accuracy"
    )
    return SceneOutput(
        [examples],
        [examples, serialize_figure(figure, "Accuracy with and without the shortcut")],
        {
            "source_accuracy": source_accuracy,
            "target_accuracy": target_accuracy,
            "color_agreement": COLOR_LABEL_AGREEMENT[target],
        },
        build_dashboard_link("filters", [run]),
    )
