# From Chinese: here the source is the new language.
data:
  source_lang: zh
  target_lang: en
  train: tatoeba-en-zh/train
  dev: tatoeba-en-zh/dev
  test: tatoeba-en-zh/test
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  dev: true
  max_length: 64
export:
  enabled: false
