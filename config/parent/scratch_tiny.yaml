# @package _global_
# A new network that is small enough to train on a laptop in minutes.
network:
  layers: 2
  width: 64
  heads: 4
  feed_forward: 256
train:
  epochs: 10
  lr: 0.004
  warmup_steps: 100
  dropout: 0.1
  label_smoothing: 0.1
  checkpoint_steps: 500
  log_steps: 100
