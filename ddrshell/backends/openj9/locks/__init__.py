"""OpenJ9's object monitors and the VM's own locks."""
