"""ZGC's pointer types: their bits, invariants and conversions. A dump is optional here."""
