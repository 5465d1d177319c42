"""The part of the contract that only a ZGC heap has."""
