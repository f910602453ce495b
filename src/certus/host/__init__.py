"""This machine: git, processes, the sandbox, twins, the store and keys."""
