# A small, fast model that learns the translations of distill.teacher. See docs/scarce.md.
parent:
  model: null  # so the teacher is the parent
vocab:
  mode: keep
remap:
  encoder_layers: 3
  decoder_layers: 1
distill:
  real_pairs: false
generate:
  precision: int8
train:
  epochs: 8
  adapting_factor: 1.0  # with layers missing it has much to learn, however low its loss starts
  dropout: 0.0
export:
  quantization: int8
