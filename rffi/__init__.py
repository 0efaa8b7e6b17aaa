"""The engine of gr-rffi: from IQ samples to decisions, with neither GNU Radio nor torch."""
