"""Regression with a penalty on the roughness of β(t). docs/methods/smooth.md gives the method."""
