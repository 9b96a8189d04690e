"""One adapter per host. Only these know a host, and none has memory logic of its own."""
