"""`fregre_auto` for a response of classes."""
