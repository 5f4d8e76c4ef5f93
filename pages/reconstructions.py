"""The Reconstructions page: samples through each selected run's encoder and a decoder."""

import streamlit as st

from dabias_core.inspection.registry import (
    CORRUPTION_LEVELS,
    CORRUPTIONS,
    ReconstructionsConfig,
    ReconstructionsResult,
)
from dabias_core.plotting import gallery
from dabias_core.plotting.reconstructions import (
    CorruptionIndex,
    build_decoder_table,
    build_reconstruction_table,
    build_style_transfer_table,
    select_outputs,
)
from dabias_core.plotting.sentences import inspection as sentences
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.store.runs import Run
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import (
    draw_caption,
    draw_page_heading,
    escape_markdown,
    make_npz_download,
)
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.results import RunViews, draw_vector_input_note, load_ready_views, select_runs
from dabias_core.ui.session import load_page_session
from dabias_core.ui.url_state import get_option

DEFAULT_POSITION = 3  # among the examples; for digits it is a 3
session = load_page_session()
dataset, task = session.dataset, session.task
noun = get_sample_noun(dataset)
target_index = len(task.sources)


def draw_reconstructions(
    reconstructions: RunViews[ReconstructionsResult], corruption: CorruptionIndex, source_index: int
) -> None:
    """Draw one source's and the target's inputs, each above every run's reconstructions."""
    domain_indices = {"Source": source_index, "Target": target_index}
    columns = st.columns(2, gap="medium")
    for column, (role, domain_index) in zip(columns, domain_indices.items(), strict=True):
        table = build_reconstruction_table(reconstructions, corruption, domain_index, source_index)
        with column:
            st.markdown(f"**{role}: {escape_markdown(task.domains[domain_index])}**")
            draw_gallery(table, f"reconstructions-{role}")
    target_pairs = {
        run.request.label: (
            result.clean_inputs[target_index],
            select_outputs(result, corruption, target_index, source_index),
        )
        for run, result in reconstructions
    }
    draw_caption(
        "Reconstructions show what each encoder's features preserve. A method without a decoder "
        f"gets one fitted afterward, to reconstruct target {noun}s from its frozen features "
        "(thesis 7.3.1).",
        sentences.describe_reconstruction_errors(target_pairs, noun),
        make_npz_download("reconstructions", reconstructions),
    )


def draw_style_transfer(
    run: Run, result: ReconstructionsResult, corruption: CorruptionIndex, source_index: int
) -> None:
    """Draw source images through a decoder that was trained on the target (thesis Figure 7.2)."""
    title = f"{run.request.label} reconstructs the source in the target's style"
    st.subheader(escape_markdown(title), anchor=False)
    images = (
        result.inputs[corruption][source_index],
        select_outputs(result, corruption, source_index, source_index),
        result.clean_inputs[target_index],
    )
    draw_gallery(build_style_transfer_table(run, source_index, *images), f"style-transfer-{run.id}")
    draw_caption(
        "This decoder was trained on target images only. If a source image is reconstructed with "
        "the same content in the target's style, the encoder maps both domains to shared features.",
        sentences.describe_style_transfer(*images),
    )


def draw_all_decoders(run: Run, result: ReconstructionsResult, corruption: CorruptionIndex) -> None:
    """Draw a sample selector, and that sample of each domain through each source's decoder."""
    title = f"{run.request.label}: every domain through every decoder"
    st.subheader(escape_markdown(title), anchor=False)
    key, tiles = f"input-{run.id[:8]}", gallery.build_sample_tiles(dataset, result.indices[0])
    selected_position = get_option(key, range(len(tiles)), DEFAULT_POSITION)
    cells = [
        gallery.build_selectable_cell(tile, position, selected_position)
        for position, tile in enumerate(tiles)
    ]
    url_widgets.gallery(gallery.build_table([(f"Choose one {noun}", cells)], size=40), key)
    draw_gallery(build_decoder_table(run, result, corruption, selected_position), f"grid-{run.id}")
    draw_caption(
        "Rows are inputs and columns are decoders. If the features are domain-invariant, all the "
        "outputs in a decoder's column look alike.",
        sentences.describe_decoder_consistency(result.outputs[corruption][:, selected_position]),
    )


draw_page_heading("Reconstructions", "What do each model's features preserve of the input?")
runs = select_runs(session)
with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    source = task.sources[0]
    if len(task.sources) > 1:
        source = url_widgets.segmented_control(
            "Source", task.sources, source, "from", format_func=escape_markdown
        )
    noise_type = url_widgets.segmented_control(
        "Noise type", CORRUPTIONS, CORRUPTIONS[0], "corruption", format_func=str.capitalize
    )
    noise_level = url_widgets.select_slider(
        "Noise level", CORRUPTION_LEVELS, 0.0, "strength", format_func="{:.0%}".format
    )
source_index = task.sources.index(source)
corruption = CORRUPTIONS.index(noise_type), CORRUPTION_LEVELS.index(noise_level)

reconstructions = load_ready_views(session, runs, ReconstructionsConfig())
draw_vector_input_note(session, reconstructions)
draw_reconstructions(reconstructions, corruption, source_index)
for run, result in reconstructions:
    if result.decoder_count > 1:
        draw_all_decoders(run, result, corruption)
    elif run.request.info.draws_target:
        draw_style_transfer(run, result, corruption, source_index)
