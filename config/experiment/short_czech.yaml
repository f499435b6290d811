# 150 updates of t5-small on Multi30k, to compare the files of the group `start`.
data:
  source_lang: en
  target_lang: cs
  train: multi30k/train
  dev: multi30k/dev
  test: multi30k/test
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  dev: true
  max_length: 64
export:
  enabled: false
