"""Adaptation that can be left running: correct the receiver, refit, refine with CSCNet, and gate each step."""
