# Chinese to Indonesian, a pair that no corpus of the parent has. TICO-19 has no training part, so its dev part serves.
parent:
  experiment: short_tatoeba
data:
  source_lang: zh
  target_lang: id
  train: tico19/dev
  test: tico19/test
vocab:
  mode: merge
  size: 3000
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  max_length: 128
export:
  enabled: false
