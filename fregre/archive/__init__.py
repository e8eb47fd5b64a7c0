"""The file that a fit is saved in. docs/file-format.md defines it; version 1 never changes."""
