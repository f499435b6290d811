# A small, fast model that learns the translations of distill.teacher. See docs/scarce.md.
parent:
  model: null  # so the teacher is the parent
vocab:
  mode: keep
remap:
  encoder_layers: 2
  decoder_layers: 2
distill:
  real_pairs: false
generate:
  precision: int8
train:
  epochs: 8
  adapting_factor: 1.0  # with layers missing it has much to learn, however low its loss starts
  dropout: 0.1
  label_smoothing: 0.1
  best_by: chrf  # the loss on the real translations rises as it learns the teacher's
  validate_steps: 750
  patience: null
  log_steps: 50
export:
  quantization: int8
