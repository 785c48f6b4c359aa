"""What is fitted on features: each head answers one kind of question, and is fitted by itself."""
