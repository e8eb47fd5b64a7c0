"""The screens, which decide what rows a robust fit learns from."""
