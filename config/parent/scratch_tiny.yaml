# @package _global_
# A new network that is small enough to train on a laptop in minutes.
network:
  layers: 2
  width: 128
  heads: 4
  feed_forward: 512
train:
  epochs: 10
  lr: 0.002
  warmup_steps: 200
  dropout: 0.1
  label_smoothing: 0.1
  checkpoint_steps: 500
  log_steps: 100
