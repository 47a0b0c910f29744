"""A file of subtitles is one document: what is said, without times, speakers and styles."""

from itertools import groupby

from mlptm_spark.readers.files import InputFile
from mlptm_spark.readers.formats.base import ReadOptions
from mlptm_spark.readers.formats.text_files import TextFiles, is_text


class Subtitles(TextFiles):
    name = "subtitles"
    endings = (".vtt", ".srt", ".ass", ".ssa")

    @staticmethod
    def recognises(file: InputFile, options: ReadOptions) -> bool:
        return is_text(file, Subtitles.endings)

    def _title_and_text(self, content: str) -> tuple[str | None, str]:
        lines = (line.strip() for cue in _cues(content.strip()) for line in cue.splitlines())
        # Captions that roll show each line in two cues or more.
        return None, "\n".join(line for line, _ in groupby(filter(None, lines)))


def _cues(content: str) -> list[str]:
    import pysubs2
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    try:
        if content.startswith("WEBVTT"):  # pysubs2 would take its notes and cues' names for text
            return [cue.text for cue in webvtt.from_string(content)]
        events = pysubs2.SSAFile.from_string(content) if content else []
        return [event.plaintext for event in events if event.is_text]
    except (pysubs2.Pysubs2Error, MalformedCaptionError, MalformedFileError) as error:
        raise ValueError(f"these are no WebVTT, SubRip or SubStation subtitles ({error})") from None
