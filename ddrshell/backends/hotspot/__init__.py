"""The HotSpot backend. `vm.py` makes its services, and each package's `service.py` is its part of the model."""
