source_lang: null
target_lang: null
train: null
dev: null
test: null
