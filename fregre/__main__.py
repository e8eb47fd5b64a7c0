"""``python -m fregre`` runs the ``fregre`` command."""

from fregre.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
