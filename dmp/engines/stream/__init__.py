"""The stream engine: an exact self-join that is extended a segment at a time."""
