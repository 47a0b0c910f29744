"""Languages' `codes`, their `detection`, their `stopwords`, and passages in a foreign one."""
