"""The second task: labelling each frame of an utterance with an LSTM, from and to the files of Kaldi."""
