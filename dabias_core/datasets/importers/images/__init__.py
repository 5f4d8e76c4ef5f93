"""Readers, decoders and encoders of image files."""
