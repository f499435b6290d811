# Trains chain_parent, and moves it to Czech with 3,000 pairs. chain_baseline has those pairs alone.
parent:
  experiment: chain_parent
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
  epochs: 15
  dropout: 0.1
  label_smoothing: 0.1
  log_steps: 100
