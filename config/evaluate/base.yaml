beam: 4
length_penalty: 1.0
max_length: 256
