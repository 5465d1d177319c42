"""From records to text or JSON."""
