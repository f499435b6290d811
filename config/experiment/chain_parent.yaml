# A new network on Multi30k, English to German: the parent of chain_child.
defaults:
  - override /parent: scratch_tiny
data:
  source_lang: en
  target_lang: de
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
vocab:
  size: 4000
train:
  epochs: 5
