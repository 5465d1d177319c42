"""Blocks from the native allocator of a VM, as every backend presents them."""
