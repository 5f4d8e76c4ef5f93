import numpy as np
import pytest
from markdown_it import MarkdownIt
from markupsafe import escape
from sklearn.metrics import confusion_matrix

from dabias_core.experiments.scores import RunScore
from dabias_core.plotting import gallery, style
from dabias_core.plotting.comparison import build_accuracy_figure, build_confusion_figure
from dabias_core.plotting.tables import build_figure_table
from dabias_core.plotting.verdicts import describe_baseline_comparison
from dabias_core.ui.captions import escape_markdown
from tests.helpers import make_short_request, train_run

UNSAFE_NAME = '<img src=x onerror="1"> [a](b) **c** _d_ {0} &amp;'


def test_markup_in_names_is_escaped():
    pixels = np.zeros((1, 2, 2), np.uint8)
    markup = gallery.build_table(
        [(UNSAFE_NAME, [UNSAFE_NAME, gallery.build_image_tile(pixels, UNSAFE_NAME)])], [UNSAFE_NAME]
    )
    assert markup.count("<img") == 1
    assert markup.count(escape(UNSAFE_NAME)) == 5
    (token,) = MarkdownIt().parseInline(escape_markdown(UNSAFE_NAME))[0].children
    assert (token.type, token.content) == ("text", UNSAFE_NAME)
    assert "<" not in style.escape_label(UNSAFE_NAME)


@pytest.mark.parametrize("label", ["mmd_weight", "DaNN (mmd_weight=0.1)", "tied-95", "0.6", "a: b"])
def test_inert_punctuation_is_not_escaped_into_accessible_names(label):
    assert escape_markdown(label) == label


@pytest.mark.parametrize(
    "text", ["# a", "> a", "- a", "+ a", "1. a", "12) a", "---", "a\n===", "_a_", "`a`", "![a](b)"]
)
def test_markdown_block_syntax_is_escaped(text):
    assert MarkdownIt().render(escape_markdown(text)) == f"<p>{escape(text)}</p>\n"


def test_streamlit_directives_are_escaped():
    assert escape_markdown(":red[a] :smile: $b$") == r"\:red\[a\] \:smile: \$b\$"


def test_the_weight_colormap_is_centered_on_zero():
    colors = gallery.colorize_weights(np.array([[[-4.0, 0.0, 4.0]]]))[:, 0].T.tolist()
    assert list(map(tuple, colors)) == [
        gallery.NEGATIVE_RGB,
        gallery.ZERO_RGB,
        gallery.POSITIVE_RGB,
    ]
    assert tuple(gallery.colorize_weights(np.array([[[0.0, 4.0]]]))[:, 0, 0]) == gallery.ZERO_RGB


def test_scores_and_their_downloads_match_the_stored_results(store, small_digits):
    run = train_run(store, small_digits, make_short_request(small_digits, "sca"))
    assert RunScore(run, small_digits, store).gain is None
    baseline, score = (
        train_run(store, small_digits, make_short_request(small_digits, "kpca")),
        RunScore(run, small_digits, store),
    )
    assert score.accuracy.value == run.result.target_accuracy
    assert score.gain.value == pytest.approx(
        run.result.target_accuracy - baseline.result.target_accuracy
    )

    table = build_figure_table(build_accuracy_figure([score.baseline, score])).set_index(
        ["series", "run"]
    )
    row = table.loc["target accuracy", "SCA"]
    assert [row.percent, row.low, row.high] == pytest.approx(
        [100 * value for value in score.accuracy]
    )
    expected = confusion_matrix(
        small_digits.labels[score.test_indices], score.predicted, normalize="true"
    )
    np.testing.assert_allclose(
        build_figure_table(build_confusion_figure([score])).share, expected.ravel()
    )


@pytest.mark.parametrize(
    ("improved_count", "regressed_count", "verdict"),
    [(20, 2, "beats KPCA by 18.0"), (6, 3, "ties with KPCA"), (2, 20, "loses to KPCA by 18.0")],
)
def test_the_verdict_follows_the_interval(
    store, small_digits, improved_count, regressed_count, verdict
):
    train_run(store, small_digits, make_short_request(small_digits, "kpca"))
    score = RunScore(
        train_run(store, small_digits, make_short_request(small_digits, "sca")), small_digits, store
    )
    vars(score)["correct"] = np.arange(100) >= regressed_count
    vars(score.baseline)["correct"] = np.arange(100) < 100 - improved_count
    assert verdict in describe_baseline_comparison(score)
