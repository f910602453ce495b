"""This machine: the plan file, the journal, git, the sandbox and the agents."""
