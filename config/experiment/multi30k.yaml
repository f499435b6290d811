# t5-small to Czech. docs/measurements.md says how to lay out data.root.
data:
  source_lang: en
  target_lang: cs
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
train:
  epochs: 1
