# Learns to read Chinese and to write Indonesian, each beside English: the parent of short_tico.
data:
  source_lang: zh
  target_lang: en
  train: tatoeba-en-zh/train
  dev: tatoeba-en-zh/dev
  test: tatoeba-en-zh/test
  corpora:
    indonesian:
      path: tatoeba-en-id/train
      source_lang: en
      target_lang: id
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  max_length: 128
export:
  enabled: false
