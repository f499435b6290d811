# The groups of variants, in the order in which they apply. The defaults are in src/regraft/config/schema.py.
defaults:
  - data: base
  - clean: base
  - vocab: base
  - remap: base
  - tokenize: base
  - augment: chosen
  - train: base
  - evaluate: base
  - parent: t5_small  # after train, because a new network brings its own settings for that
  - recipe@_global_: null  # before the experiment, whose own settings win
  - experiment@_global_: null
  - start@_global_: null
