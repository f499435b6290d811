# A phone for each frame of spoken digits. docs/frames.md says where the data come from.
defaults:
  - override /recipe@_global_: frames
frames:
  symbols: digits/phones.txt
  train:
    features: digits/train.feats.ark
    alignments: digits/train.phones.ark
  dev:
    features: digits/dev.feats.ark
    alignments: digits/dev.phones.ark
  test:
    features: digits/test.feats.ark
    alignments: digits/test.phones.ark
train:
  validate_steps: 120
