"""Features of recordings, and their cache. No torch."""
