"""What several applications use.

`collection` reads documents into *blocks*, each as large as one task holds. `model_set` opens
models and lexicons, and `embedding` turns a block into vectors. `block_ranking` scores every block
against every other, and `bundles` joins blocks' vectors for a search of near pairs.
`document_names` and `known_ids` deal with ids, and `summaries` with printed results.
"""
