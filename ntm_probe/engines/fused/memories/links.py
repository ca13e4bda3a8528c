"""The DNC's links for one step of one episode: how they are updated, and how read heads follow them.

They are the one field that is too large for the first cache. So each pass goes through them once, a band of rows at a
time, and does all its work on a band before it takes the next. They stay on the tape: a step cannot be undone, since a
write wipes out its row's old links.
"""

# mypy: ignore-errors

from ntm_probe.engines.fused.hooks import Edits, hook, hook_back, is_edited
from ntm_probe.engines.fused.memories.ntm import readers, writers
from ntm_probe.engines.fused.simd.functions import clear, dot, put_back
from ntm_probe.engines.fused.simd.grids import Frame, Grid, flat, rows
from ntm_probe.engines.fused.simd.vectors import at_least, compiled, filled, inlined, total, wide

BAND = 4  # Rows.


@inlined
def update_links(now: Frame, before: Frame, band: range) -> None:
    old, new, written, precedence = before.link, now.link, writers(now), before.precedence
    for i in band:
        own = written[i]
        for j in wide(old.columns):
            new[i, j] = at_least(1 - written[j] - own, 0) * old[i, j] + own * precedence[j]
        new[i, i] = 0


@inlined
def update_links_back(now: Frame, before: Frame, d: Frame, work: Frame, band: range) -> None:
    """From here on, this band of `d.link` is the gradient of the last step's."""
    old, written, precedence = before.link, writers(now), before.precedence
    d_link, d_written, d_precedence, d_own = d.link, writers(d), d.precedence, rows(work.by_row, readers(d).rows, 1)
    locations = wide(old.columns)
    for i in band:
        d_link[i, i] = 0
    for i in band:
        own, d_row = written[i], filled(locations, 0)
        for j in locations:
            d_new, was = d_link[i, j], old[i, j]
            d_row += d_new * (precedence[j] - was)
            d_written[j] -= d_new * was
            d_precedence[j] += d_new * own
            d_link[i, j] = d_new * (1 - written[j] - own)
        d_own[i] = total(d_row)


@inlined
def follow(now: Frame, before: Frame, band: range) -> None:
    link, was_read, forward, backward = now.link, readers(before), now.read_forward, now.read_backward
    locations = wide(link.columns)
    for head in range(was_read.rows):
        for i in band:
            own, ahead = was_read[head, i], filled(locations, 0)
            for j in locations:
                strength = link[i, j]
                ahead += strength * was_read[head, j]
                backward[head, j] += strength * own
            forward[head, i] = total(ahead)


@inlined
def follow_back(now: Frame, before: Frame, d: Frame, work: Frame, band: range) -> None:
    link, was_read, d_forward, d_backward = now.link, readers(before), d.read_forward, d.read_backward
    d_link, d_was_read, d_own = d.link, readers(d), work.by_row
    locations = wide(link.columns)
    for head in range(was_read.rows):
        for i in band:
            own, d_ahead, d_row = was_read[head, i], d_forward[head, i], filled(locations, 0)
            for j in locations:
                strength, d_behind = link[i, j], d_backward[head, j]
                d_row += strength * d_behind
                d_was_read[head, j] += strength * d_ahead
                d_link[i, j] = d_link[i, j] + d_ahead * was_read[head, j] + own * d_behind
            d_own[head, i] = total(d_row)


@inlined
def _unwritten(written: Grid) -> float:
    sums = filled(wide(written.columns), 0)
    for i in wide(written.columns):
        sums += written[i]
    return max(1 - total(sums), 0)


@compiled
def update_precedence(now: Frame, before: Frame) -> None:
    old, new, written, kept = before.precedence, now.precedence, writers(now), _unwritten(writers(now))
    for i in wide(old.columns):
        new[i] = kept * old[i] + written[i]


@compiled
def update_precedence_back(now: Frame, before: Frame, d: Frame) -> None:
    """From here on, `d.precedence` is the gradient of the last step's."""
    d_precedence, d_written, locations = d.precedence, writers(d), wide(d.precedence.columns)
    kept, d_kept = _unwritten(writers(now)), dot(d_precedence, 0, before.precedence, 0, locations)
    for i in locations:
        d_written[i] += d_precedence[i] - d_kept
        d_precedence[i] *= kept


@compiled
def forward(now: Frame, before: Frame, edits: Edits) -> None:
    """An edit needs all the links at once, so they are then one band."""
    locations, edited = now.link.rows, is_edited(now, now.link, edits)
    size = locations if edited else BAND
    clear(flat(now.read_backward))
    for start in range(0, locations, size):
        band = range(start, min(start + size, locations))
        update_links(now, before, band)
        if edited:
            hook(now, now.link, edits)
        follow(now, before, band)
    update_precedence(now, before)
    for field in now.precedence, now.read_forward, now.read_backward:
        hook(now, field, edits)


@compiled
def backward(now: Frame, before: Frame, d: Frame, work: Frame, edits: Edits) -> None:
    """A weight meets a row and a column of the links. Its gradient by the row waits in `by_row` until the end."""
    locations, edited = now.link.rows, is_edited(now, now.link, edits)
    size = locations if edited else BAND
    for field in now.read_backward, now.read_forward, now.precedence:
        hook_back(now, d, field, edits)
    update_precedence_back(now, before, d)
    for start in range(0, locations, size):
        band = range(start, min(start + size, locations))
        follow_back(now, before, d, work, band)
        if edited:
            hook_back(now, d, now.link, edits)
        update_links_back(now, before, d, work, band)
    put_back(flat(work.by_row), 0, flat(d.weights))
