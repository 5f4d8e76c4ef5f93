"""The tensors in which a method's source mapping differs from its target mapping."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn


class SourceState(nn.Module):
    """Source-domain values for some of a model's tensors, keyed as in the model's state dict.

    They are buffers, so they are saved and moved with the model. A state dict may hold any number
    of them; with none, both domains have the same mapping.
    """

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(SourceState._register_saved_buffers)

    def __len__(self) -> int:
        return len(self._buffers)

    def update(self, tensors: Mapping[str, Tensor]) -> None:
        """Store a copy of each tensor."""
        for key, tensor in tensors.items():  # a buffer's name cannot contain a dot
            self.register_buffer(key.replace(".", "/"), tensor.detach().clone())

    def swap_tensors(self, model: nn.Module) -> None:
        """Exchange the stored tensors with those of `model`. A second call reverts it."""
        for key, tensor in list(self._buffers.items()):
            *path, name = key.split("/")
            module = model.get_submodule(".".join(path))
            self._buffers[key] = current = getattr(module, name)
            if isinstance(current, nn.Parameter) and not isinstance(tensor, nn.Parameter):
                tensor = nn.Parameter(tensor, requires_grad=False)  # type: ignore[arg-type]
            setattr(module, name, tensor)

    def _register_saved_buffers(self, state: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
        self.update({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})
