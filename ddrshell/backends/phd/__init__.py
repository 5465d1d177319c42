"""The portable heap dumps (PHD) of OpenJ9 and IBM Java: objects, their sizes and their references, and no more."""
