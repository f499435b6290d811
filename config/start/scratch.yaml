defaults:
  - override /parent: scratch_tiny
