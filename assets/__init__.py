"""The pipeline's steps, which read tables, call the library and write tables."""
