"""What users tell a run beside the corpus: seed words, and a dictionary's ties."""
