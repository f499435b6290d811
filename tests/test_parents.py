"""What published parents do that a tidy model does not."""

import pytest

from regraft.models.io import load_model


@pytest.mark.parametrize("kind", ["flan", "bart"])
def test_a_model_is_loaded_without_kernels_from_the_hub(parents, kind):
    assert not load_model(parents[kind]).use_kernels
