"""Paths, schemas, manifests, and publishing an output safely."""
