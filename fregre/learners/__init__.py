"""Ways to learn a model from `Data`. They wrap one another."""
