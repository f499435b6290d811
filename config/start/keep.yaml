vocab:
  mode: keep
