"""One reader per file format, each returning a typed record. No torch."""
