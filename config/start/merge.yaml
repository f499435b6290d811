vocab:
  mode: merge
