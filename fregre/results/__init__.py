"""What a fit is, and all that it can tell."""
