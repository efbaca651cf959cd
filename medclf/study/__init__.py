"""From samples to a data set: who is whose, and what a test set shares with training."""
