"""A fit for another instrument, from standards measured on it."""
