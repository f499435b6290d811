vocab:
  mode: replace
remap:
  init: random
