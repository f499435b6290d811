# t5-small to Czech, trained for longer than in multi30k and so with more regularization.
data:
  source_lang: en
  target_lang: cs
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
train:
  epochs: 5
  batch_tokens: 2048
  dropout: 0.1
  label_smoothing: 0.1
  checkpoint_steps: 200
  log_steps: 20
evaluate:
  dev: true
