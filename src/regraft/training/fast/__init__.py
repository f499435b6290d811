"""The parts of the fast forward pass, which computes on tokens without padding."""
