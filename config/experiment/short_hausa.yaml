# News in a language with little data.
data:
  source_lang: en
  target_lang: hau
  train: mafand-en-hau/train.jsonl
  dev: mafand-en-hau/dev.jsonl
  test: mafand-en-hau/test.jsonl
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  max_length: 128
export:
  enabled: false
