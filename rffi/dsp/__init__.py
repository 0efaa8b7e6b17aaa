"""The vocabulary of signals: arrays of IQ, tunings, units and standard waveforms."""
