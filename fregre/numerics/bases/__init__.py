"""The bases that reduce curves to scores."""
