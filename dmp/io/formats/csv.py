"""CSV and other text, in a file that may be compressed or in a pipe. `dmp.io.text` does the work."""

from dataclasses import dataclass

from dmp.io.formats import File
from dmp.io.names import Keys
from dmp.io.paths import open_bytes
from dmp.io.series import Series
from dmp.io.tables import TimeKey
from dmp.io.text.lines import decoded, file_pieces, whole_lines
from dmp.io.text.reader import read_text


@dataclass(frozen=True)
class TextFile:
    """A text, which is read once when its columns are chosen."""

    file: File

    def select(self, columns: Keys, time: TimeKey) -> Series:
        path, options = self.file.path, self.file.options
        with open_bytes(path) as content:
            text = decoded(file_pieces(content, path, options), path, options)
            return read_text(whole_lines(text, path, options), path, columns, time, options)


open_file = TextFile
