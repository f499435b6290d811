# For a few thousand pairs in a language that the parent does not know. See docs/scarce.md.
vocab:
  bytes_per_piece: 275
remap:
  decoder_layers: 2
train:
  epochs: 12
  step_limit: 3000
  dropout: 0.1
  label_smoothing: 0.1
  best_by: chrf  # on dev text of another kind, the loss rises while the translations still improve
  validate_steps: 750
  patience: null
  log_steps: 50
generate:
  precision: int8
evaluate:
  length_penalty: 2.0
  no_repeat_ngram: 3
