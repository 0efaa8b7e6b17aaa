"""Looking at each burst alone: its channel, its baseband, its pulses and its measurements."""
