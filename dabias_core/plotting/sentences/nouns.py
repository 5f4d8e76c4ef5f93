"""The nouns that fit a dataset: a table has rows and columns, not images and pixels."""

from dabias_core.datasets.dataset import Dataset


def get_sample_noun(dataset: Dataset) -> str:
    """Return the singular noun for one sample of `dataset`. Its plural appends an s."""
    return "row" if dataset.is_vector_data else "image"


def get_input_noun(dataset: Dataset) -> str:
    """Return the singular noun for one input dimension. Its plural appends an s."""
    if dataset.has_pixel_inputs:
        return "pixel"
    return "column" if dataset.is_vector_data else "input value"
