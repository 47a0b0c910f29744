"""`trends`: topics' shares by any columns and over time.

`grouping` puts documents into cells, with `dates`, `date_columns` and `calendar_names` for dates.
`plan` reads their columns alone: it divides time (`timeline`) and chooses the columns whose mix is
kept fixed (`mix_columns`). `tally` then sums the mixtures. From the sums, `shares` has the
intervals, `comparison` the difference between two sides, `findings` the clear ones, and
`standardised` the shares over time at a fixed mix. `summary` puts findings into words, and
`trends_page` draws `series`.
"""
