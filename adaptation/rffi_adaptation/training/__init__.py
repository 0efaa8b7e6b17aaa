"""Learning from labelled bursts: training and fine-tuning."""
