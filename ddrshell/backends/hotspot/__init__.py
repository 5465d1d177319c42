"""The HotSpot backend. `vm.py` ties it together, and each package's `service.py` is its part of the model."""
