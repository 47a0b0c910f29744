"""Sweeps that go group by group: `shared_mixture` for BiLDA, and `correspondence` for CorrLDA.

Both resample a token through `topic_draw`, from dense counts or from lists.
"""
