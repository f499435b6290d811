# The example's data, with a smaller vocabulary and a fixed length.
defaults:
  - example
  - _self_
vocab:
  size: 4000
train:
  epochs: 2
