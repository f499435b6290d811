"""Dropout masks that cost nothing to draw or to keep: each is a window, at a random place, on one long mask."""

import numpy as np
import torch

PLACES = 2**18
ALIGNMENT = 8


class Masks:
    """The long mask never changes, so torch's generator alone decides the masks, and a resumed run gets the same."""

    def __init__(self) -> None:
        self._long: dict[tuple[float, torch.dtype], torch.Tensor] = {}

    def like(self, values: torch.Tensor, rate: float) -> torch.Tensor:
        """0 with the probability `rate`, and else 1 / (1 - rate). It is a view, and must not be written to."""
        key, needed = (rate, values.dtype), values.numel() + PLACES * ALIGNMENT
        if len(self._long.get(key, ())) < needed:
            # A longer draw starts with the shorter one.
            kept = np.random.default_rng(0).random(needed + needed // 8, np.float32) >= rate
            self._long[key] = torch.from_numpy(kept).to(values.device, values.dtype).div_(1 - rate)
        start = ALIGNMENT * int(torch.randint(PLACES, ()))
        return self._long[key][start : start + values.numel()].view(values.shape)
