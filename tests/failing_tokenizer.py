"""In a module of its own, so that Spark's workers can import it."""

from mlptm_spark.text.words.tokenizer import Tokenizer


class FailingTokenizer(Tokenizer):
    def _find_words(self, text, lang):
        return 1 / 0 if "lift" in text else super()._find_words(text, lang)
