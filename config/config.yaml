# The recommended settings. docs/config.md explains every key.
defaults:
  - _self_
  - data: base
  - clean: base
  - vocab: base
  - remap: base
  - tokenize: base
  - augment: none
  - train: base
  - evaluate: base
  - parent: t5_small  # after train, because a new network brings its own settings for that
  - recipe@_global_: null  # before the experiment, whose own settings win
  - experiment@_global_: null
  - start@_global_: null

seed: 1
