"""Gives dropout masks that cost nothing to draw or to keep: each is a window, at a random offset, on one long mask."""

import numpy as np
import torch

OFFSETS = 2**18
ALIGNMENT = 8


class DropoutMasks:
    """Takes only the offsets from torch's generator. The long mask is fixed, so a resumed run gets the same masks."""

    def __init__(self) -> None:
        self._long_masks: dict[tuple[float, torch.dtype], torch.Tensor] = {}

    def like(self, values: torch.Tensor, rate: float) -> torch.Tensor:
        """Return a mask that is 0 with the probability `rate`, and else 1 / (1 - rate). Never write to this view."""
        key, needed = (rate, values.dtype), values.numel() + OFFSETS * ALIGNMENT
        if len(self._long_masks.get(key, ())) < needed:
            # With a fixed seed, a longer mask starts with the shorter one that it replaces.
            kept = np.random.default_rng(0).random(needed + needed // 8, np.float32) >= rate
            self._long_masks[key] = torch.from_numpy(kept).to(values.device, values.dtype).div_(1 - rate)
        start = ALIGNMENT * int(torch.randint(OFFSETS, ()))
        return self._long_masks[key][start : start + values.numel()].view(values.shape)
