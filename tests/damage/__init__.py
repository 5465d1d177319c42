"""Cuts and overwrites real cores, and runs every command on them. docs/damage.md describes it."""
