"""`index`, `search` and `open_index`.

An index is `segments` in an `index_folder`. `index_writing` makes one, `index_updates` and
`segment_merging` change it, and `opening` opens it, with `earlier_indexes` for old formats.

A query is read by `query_texts`, widened by `query_expansion` over the `collection_words`, and
scored by `searching`, or by the paper's `retrieval`. `local_index` answers one query, and
`query_ranking` and `trec_run` a file of them.
"""
