# A new domain for a language that t5-small knows, and what that costs on its English to German.
data:
  source_lang: en
  target_lang: fr
  train: pydocs-en-fr/train
  dev: pydocs-en-fr/dev
  test: pydocs-en-fr/test
  tag: "translate English to French:"
  tests:
    news:
      path: ntrex/test
      target_lang: de
      tag: "translate English to German:"
      parent_task: true
vocab:
  mode: merge
  size: 2000
train:
  max_steps: 150
  validate_steps: 75
evaluate:
  beam: 1
  max_length: 128
export:
  enabled: false
