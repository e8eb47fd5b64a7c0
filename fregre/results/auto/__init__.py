"""The result of `fregre_auto`."""
