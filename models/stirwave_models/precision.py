"""The quickest number type for training's products."""

import torch
from torch import Tensor


def quick_dtype(like: Tensor) -> torch.dtype:
    """bfloat16 on a processor that has it. Any other would emulate it, more slowly than float32."""
    is_native = like.is_cpu and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if is_native else like.dtype
