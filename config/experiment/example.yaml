# What `make run` trains: a quick run on the English and Spanish strings of indico.yaml.
defaults:
  - indico
  - _self_
train:
  epochs: 1.1
  dropout: 0  # hardly a pair is seen twice
