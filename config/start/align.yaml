vocab:
  mode: replace
remap:
  init: align
