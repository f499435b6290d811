# t5-small to Czech, trained for longer than in multi30k and so with more regularization.
data:
  source_lang: en
  target_lang: cs
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
train:
  epochs: 5
  batch_tokens: 1536
  lr: 0.005
  embedding_factor: 6
  adam_beta1: 0.8
  decay_share: 0.8
  dropout: 0.1
  label_smoothing: 0.1
  validate_steps: 410
  checkpoint_steps: 410
  log_steps: 20
evaluate:
  dev: true
  length_penalty: 0.0  # with 1, the outputs on dev are longer than the references
