import os
import tracemalloc
from threading import Event

from twaa_uwb_localization.live import printer


def test_lines_wait_for_a_stalled_reader_in_little_room_and_come_out_whole(monkeypatch):
    monkeypatch.setattr(printer, "MOST_WAITING", 10_000)
    lines = [f'{{"time": {number}, "body": "Küche{number % 7:150}"}}\n' for number in range(12_000)]
    ends = os.pipe()
    with open(ends[0], encoding="utf-8") as reader, open(ends[1], "w", encoding="utf-8") as stream:
        output = printer.Printer(stream)
        tracemalloc.start()
        for line in lines:
            output.write(line)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert held < 500_000 and output.given == len(lines)  # the text is 2 MB
        assert [reader.readline() for _ in range(10_000)] == lines[:10_000]
        output.drain(Event())
        assert 10_000 <= output.printed < 11_000
