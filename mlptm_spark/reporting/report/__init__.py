"""`report`: one web page.

`topic_facts`, `corpus_facts` and `report_words` gather its data. `page/` has its HTML and scripts.
"""
