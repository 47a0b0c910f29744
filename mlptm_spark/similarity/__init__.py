"""How alike documents, queries and words are across languages. No Spark, and no files."""
