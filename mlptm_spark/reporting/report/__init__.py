"""`report`: one web page.

`topic_facts`, `corpus_facts` and `report_words` gather its data. `topic_map` and `topic_tree`
arrange its topics. `page/` has its HTML and scripts.
"""
