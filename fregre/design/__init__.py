"""A matrix call or a formula to one design that can be learned again on any rows."""
