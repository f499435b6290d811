# An LSTM that labels acoustic frames, in place of a translation model. See docs/frames.md.
train:
  epochs: 6
  lr: 0.003
  dropout: 0.2
  patience: null
  checkpoint_steps: 1000
  log_steps: 100
