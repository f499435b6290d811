# 150 updates on the example's data. fetch.member and data.target_lang choose another of Indico's languages.
defaults:
  - indico
  - _self_
train:
  max_steps: 150
evaluate:
  beam: 1
  dev: true
export:
  enabled: false
