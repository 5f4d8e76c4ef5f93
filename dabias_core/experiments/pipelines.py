"""Loading a run as a `Pipeline`, which takes data in the form in which it was imported."""

from functools import partial

from dabias_core.datasets.importers.names import normalize_name
from dabias_core.datasets.scaling import ColumnScaling
from dabias_core.datasets.storage import load_preprocessing_config
from dabias_core.experiments.models import load_model, load_run_dataset
from dabias_core.experiments.prediction import preprocess_images
from dabias_core.methods.pipeline import Pipeline
from dabias_core.nn.preprocessing import ImagePreprocessing, TablePreprocessing
from dabias_core.store.home import Store
from dabias_core.store.runs import Run


def load_pipeline(store: Store, run: Run) -> Pipeline:
    """Load a finished run's model on the CPU, together with the preprocessing of its import."""
    method = load_model(load_run_dataset(store, run.request), run)
    config = load_preprocessing_config(store, run.request.task)
    if not (config and config.scaling):
        convert_images = partial(preprocess_images, store, run)
        return Pipeline(ImagePreprocessing(method.shape, convert_images), method).eval()
    scaling = ColumnScaling.from_config(config)
    preprocessing = TablePreprocessing(
        scaling.names, scaling.mean, scaling.std, scaling.model_order, normalize_name
    )
    return Pipeline(preprocessing, method).eval()
