"""`trends`: topics' shares by any columns and over time.

`grouping` puts documents into cells, with `dates`, `date_columns` and `calendar_names` for dates.
`shares` has the intervals, `findings` the clear differences, and `trends_page` the page.
"""
