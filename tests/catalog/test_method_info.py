from dataclasses import replace

import pytest

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.modern_parameters import BatchNormNet
from dabias_core.methods.base import Method
from dabias_core.methods.fitting import import_method_class

PLUGIN = MethodInfo(
    "plugin", "Plug-in", "A plug-in", "A test entry.", "package:Class", BatchNormNet
)


@pytest.mark.parametrize("family", Family)
def test_inputs_depend_on_explicit_fields_and_not_on_the_family(family):
    info = replace(PLUGIN, family=family)
    assert not info.uses_pixels
    assert replace(info, needs_images=True).uses_pixels
    assert replace(info, prefers_images=True).uses_pixels


def test_every_convolutional_method_and_its_baseline_use_pixels():
    for info in METHODS.values():
        # Auto chooses its candidates by its inputs, and uses an encoder's features if it can.
        if "channels" in info.parameters.model_fields and info.family != Family.AUTOMATIC:
            assert all(METHODS[name].uses_pixels for name in info.names_with_baseline), info.name


def test_every_entry_names_a_method_class_and_describes_its_hyperparameters():
    for info in METHODS.values():
        assert issubclass(import_method_class(info), Method), info.name
        fields = info.parameters.model_fields
        assert [name for name, field in fields.items() if not field.description] == [], info.name
        assert info.parameters.get_search_space().keys() <= fields.keys(), info.name
