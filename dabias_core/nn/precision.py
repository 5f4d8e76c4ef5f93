"""Mixed precision, on the devices where it is faster."""

from functools import cache

import torch


@cache
def _has_bfloat16(device_type: str) -> bool:
    """Whether the hardware has bfloat16 instructions. Emulation is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def get_autocast_dtype(device: torch.device) -> torch.dtype:
    """Return the dtype of matrix products under `use_mixed_precision(device)`."""
    return torch.bfloat16 if _has_bfloat16(device.type) else torch.float32


def use_mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Return a bfloat16 autocast context, which is disabled unless `device` supports it."""
    return torch.autocast(device.type, torch.bfloat16, enabled and _has_bfloat16(device.type))
