"""Accepts what users of jdmpview type."""
