"""Regression on component scores or on a smooth coefficient curve, with any loss."""
