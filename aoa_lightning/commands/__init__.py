"""One module per ``aoa`` command. Each exposes ``main(argv)``."""
