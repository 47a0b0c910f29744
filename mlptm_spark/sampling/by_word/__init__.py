"""BiLDA's sweep word by word, for counts that are far larger than the processor's caches."""
