from typing import ClassVar

from pydantic import Field

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.modern_parameters import BatchNormNet


class Parameters(BatchNormNet):
    entropy_weight: float = Field(0.1, ge=0, description="Weight of the target's entropy.")

    search: ClassVar = {"entropy_weight": 10}  # a sweep tries a tenth to ten times that


INFO = MethodInfo(
    name="entropy",
    short="Entropy",
    title="Entropy minimisation",
    summary="Learns to be sure of itself on the target.",
    implementation="sure.method:Entropy",
    parameters=Parameters,
    baseline="convnet-bn",
    uses_target=True,
    needs_images=True,
)
