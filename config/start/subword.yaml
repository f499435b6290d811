vocab:
  mode: replace
remap:
  init: subword
