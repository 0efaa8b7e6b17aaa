"""Labelled bursts to train and evaluate on, from recordings and from data sets of ready-cut examples."""
