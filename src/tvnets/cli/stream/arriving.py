"""Lines as they arrive, in a way that a signal can end even while no input comes."""

from __future__ import annotations

import codecs
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread

from tvnets.core.errors import DataError
from tvnets.io.files import READERS
from tvnets.io.text import COMPRESSED, encoding_of

READ = 2**16  # bytes at a time, which is what a pipe holds
AHEAD = 16  # reads that may wait to be worked on
LONGEST_LINE = 2**20  # characters: 6,000 series take a tenth of it
IDLE = 0.5  # seconds without input after which the caller gets a turn


class Arriving:
    """Standard input if `path` is "-", and otherwise a file or a named pipe."""

    def __init__(self, path: str, encoding: str | None) -> None:
        if Path(path).suffix.lower() in READERS:
            raise DataError(f"{path}: A stream must be text, such as CSV. Drop --checkpoint to track this file.")
        self.path, self._encoding = path, encoding
        self.stopped_by: int | None = None
        """The signal that ended the input, if one did."""
        self.unfinished = ""
        """What has come since the last line break."""
        self._decoder: io.IncrementalNewlineDecoder | None = None
        # SimpleQueue is the one queue that a signal handler may use.
        self._queue: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self._room = Semaphore(AHEAD)

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
            yield

    def batches(self) -> Iterator[list[str]]:
        """All the whole lines that have come since the last batch, which may be none."""
        Thread(target=self._read, daemon=True).start()
        ended = stopped = False
        while not (ended or stopped):
            stopped = bool(self.stopped_by)  # what has been read by then cannot be read again, so it is handed on
            data, ended = self._take(0.0 if stopped else IDLE)
            *lines, self.unfinished = (self.unfinished + self._decode(data, ended)).split("\n")
            if len(self.unfinished) > LONGEST_LINE:
                self.unfinished = "\0"  # which marks the line as malformed when it ends
            yield lines

    def _decode(self, data: bytes, ended: bool) -> str:
        if data and not self._decoder:
            decoder = codecs.getincrementaldecoder(self._encoding or encoding_of(data))("replace")
            self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        return self._decoder.decode(data, ended) if self._decoder else ""

    def _take(self, wait: float) -> tuple[bytes, bool]:
        try:
            parts = [self._queue.get(timeout=wait)]
        except Empty:
            return b"", False
        parts += [self._queue.get() for _ in range(self._queue.qsize())]
        if not self.stopped_by:
            self._room.release(len(parts))
        for part in parts:
            if isinstance(part, Exception):
                raise part
        return b"".join(part for part in parts if isinstance(part, bytes)), b"" in parts

    def _read(self) -> None:
        try:
            with ExitStack() as stack:
                read, data = self._open(stack), None
                while data != b"":
                    self._room.acquire()
                    self._queue.put(data := read(READ))
        except Exception as error:  # the main thread reports it
            self._queue.put(error)

    def _open(self, stack: ExitStack) -> Callable[[int], bytes]:
        if self.path == "-":
            return partial(os.read, sys.stdin.fileno())  # sys.stdin's own lock would block the exit
        path = Path(self.path).expanduser()
        read: Callable[[int], bytes] = stack.enter_context(
            COMPRESSED.get(path.suffix.lower(), Path.open)(path, "rb")
        ).read1
        return read

    def _stop(self, number: int, _: object) -> None:
        self.stopped_by = number
        self._queue.put(None)
