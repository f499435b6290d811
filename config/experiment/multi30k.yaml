# English to Czech on Multi30k. Set data.root to the folder that holds train.en, train.cs, dev.en and so on.
data:
  source_lang: en
  target_lang: cs
  train: train
  dev: dev
  test: test
train:
  epochs: 1
