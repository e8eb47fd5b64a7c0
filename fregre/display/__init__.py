"""Arrays and frames to text, HTML and figures."""
