# Adapts t5-small to Python's documentation, in a direction that it knows. Its vocabulary and its prompt stay.
data:
  source_lang: en
  target_lang: fr
  train: pydocs-en-fr/train
  dev: pydocs-en-fr/dev
  test: pydocs-en-fr/test
parent:
  prefix: "translate English to French: "
vocab:
  mode: keep
evaluate:
  beam: 1
  dev: true
export:
  enabled: false
