# A new network on the 3,000 pairs of chain_child, trained until its dev loss stops falling.
defaults:
  - override /parent: scratch_tiny
data:
  source_lang: en
  target_lang: cs
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
  train_size: 3000
vocab:
  size: 2000
train:
  epochs: 30
