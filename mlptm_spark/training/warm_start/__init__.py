"""`--start-from`: what an `earlier_model` hands over, and the `drift` of its topics."""
