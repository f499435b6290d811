max_length: 256
