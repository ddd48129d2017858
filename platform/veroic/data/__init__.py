"""Question sets, recordings and graders."""
