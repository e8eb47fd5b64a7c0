"""Reading curves from tables and from files."""
