"""Turns arrays and data frames into text, HTML and figures."""
