# The same on Tatoeba, in a script that t5-small has never seen.
data:
  source_lang: en
  target_lang: el
  train: tatoeba-en-el/train
  dev: tatoeba-en-el/dev
  test: tatoeba-en-el/test
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  dev: true
  max_length: 64
export:
  enabled: false
