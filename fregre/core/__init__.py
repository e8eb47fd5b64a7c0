"""What all methods share: the protocols, resampling, tuning, error distributions and limits."""
