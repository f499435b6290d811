mode: replace
size: 8000
