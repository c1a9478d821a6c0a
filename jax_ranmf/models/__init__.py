"""Saved models: the archive, its schema, the encoding of values, and migrations from earlier versions."""
