# Spanish to Ashaninka, from 3,883 pairs. data.target_lang=aym or shp gives Aymara or Shipibo-Konibo.
defaults:
  - override /recipe@_global_: low_resource
data:
  source_lang: es
  target_lang: cni
  train: americasnlp/${data.target_lang}/train
  dev: americasnlp/${data.target_lang}/dev
  test: americasnlp/${data.target_lang}/test
remap:
  encoder_layers: 3  # t5-small knows no Spanish, so its other layers add more time than quality
evaluate:
  dev: true
  samples: 32
