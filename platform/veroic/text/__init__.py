"""Chat text: final answers, answer matching and the sandbox."""
