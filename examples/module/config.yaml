pairs: 2000

regraft:
  overrides:
    - name=numbers
    - data.train=data/numbers.tsv
    - data.source_lang=en
    - data.target_lang=cs
    - parent=scratch_tiny # a small new network, so that nothing is downloaded
    - train.batch_tokens=256
    - train.max_steps=300
    - train.warmup_steps=30
    - evaluate.max_length=10
    - export.enabled=false
