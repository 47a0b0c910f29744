"""In a module of its own, so that Spark's workers can import it."""

from mlptm_spark.text.words.tokenizer import Tokenizer


class FailingTokenizer(Tokenizer):
    def split_batch(self, texts, lang):
        return 1 / 0 if "lift" in texts.to_pylist() else super().split_batch(texts, lang)
