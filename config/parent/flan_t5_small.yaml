model: google/flan-t5-small
