# English to Hausa, from 5,865 pairs of news and speeches.
defaults:
  - override /recipe@_global_: low_resource
data:
  source_lang: en
  target_lang: hau
  train: mafand-en-hau/train.jsonl
  dev: mafand-en-hau/dev.jsonl
  test: mafand-en-hau/test.jsonl
evaluate:
  dev: true
