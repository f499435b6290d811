# @package _global_
# A new Transformer base (Vaswani et al., 2017). It wants a GPU.
network:
  layers: 6
  width: 512
  heads: 8
  feed_forward: 2048
train:
  epochs: 20
  lr: 0.0005
  warmup_steps: 4000
  dropout: 0.1
  label_smoothing: 0.1
