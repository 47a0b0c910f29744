"""`match`: each document's counterparts.

`csls_matching` is the default method, and `model_matching` has the others. `one_to_one` keeps the
sure pairs, and `grading` compares them with gold answers.
"""
