# Flan-T5-small to Greek, a script that it has never seen. docs/measurements.md says how to lay out data.root.
defaults:
  - override /parent: flan_t5_small
data:
  source_lang: en
  target_lang: el
  train: tatoeba-en-el/train
  dev: tatoeba-en-el/dev
  test: tatoeba-en-el/test
train:
  max_steps: 150
