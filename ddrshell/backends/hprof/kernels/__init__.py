"""The loops over an HPROF file's heap records. Each gets a window: some of the file's bytes, from a record on."""
