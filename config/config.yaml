# The recommended settings. docs/config.md explains every key.
defaults:
  - _self_
  - data: base
  - parent: t5_small
  - vocab: base
  - remap: base
  - tokenize: base
  - train: base
  - evaluate: base
  - experiment@_global_: null

seed: 1
