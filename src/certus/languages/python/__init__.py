"""Python projects: discovery, index, environments and test runs."""
