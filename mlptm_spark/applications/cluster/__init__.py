"""`cluster`: documents into events.

`dendrograms` merges documents: by `linkage` on the `neighbour_graph`, in tasks if `spread_linkage`
is needed, or by the paper's `complete_linkage`. `cuts` says where to stop. `earlier_events` serves
`--start-from`.
"""
