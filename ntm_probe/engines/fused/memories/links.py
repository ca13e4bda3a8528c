"""The DNC's links for one step of one episode: how they are updated, and how read heads follow them.

A tape of them would not fit in the cache. So they are updated in place, in `work`, and the backward pass undoes each
update. That divides by the share of a link that was kept, which may be 0. The most worn rows and columns are therefore
saved at each step, and put back as they were. What is left to divide by is near 1, so rounding hardly grows.

Each pass goes through the links once, and does all its work on one band of rows before it takes the next.
"""

# mypy: ignore-errors

from ntm_probe.engines.fused.hooks import Edits, hook, hook_back, is_edited
from ntm_probe.engines.fused.memories.ntm import readers, writers
from ntm_probe.engines.fused.simd.functions import clear, dot, put, put_back
from ntm_probe.engines.fused.simd.grids import Frame, Grid, flat, rows
from ntm_probe.engines.fused.simd.vectors import at_least, at_most, compiled, filled, inlined, largest, total, wide

BAND = 16  # Rows.
MOST_SAVED = 4  # Rows in a step. A weighting sums to at most 1, so no more than two can be wiped out at once.
WORN = 0.5  # A row is saved once its links may have lost this share since it was last saved.


@compiled
def save_worn(now: Frame, work: Frame) -> None:
    """A link keeps 1 − wᵢ − wⱼ, which is at least the lesser of 1 − 2wᵢ and 1 − 2wⱼ. So `wear` is kept by row."""
    link, wear, written, locations = work.link, work.wear, writers(now), wide(work.link.columns)
    for i in locations:
        wear[i] += (1 - wear[i]) * at_most(2 * written[i], 1)
    now.saved_count[0] = 0
    for slot in range(MOST_SAVED):
        top = filled(locations, 0)
        for i in locations:
            top = at_least(wear[i], top)
        most, row = largest(top), 0
        if most < WORN:
            return
        while row < link.rows - 1 and wear[row] != most:
            row += 1
        wear[row], now.saved_places[slot], now.saved_count[0] = 0, row, slot + 1
        saved_row, saved_column = rows(now.saved_rows, slot, 1), rows(now.saved_columns, slot, 1)
        for other in range(link.rows):
            saved_column[other] = link[other, row]
        put(saved_row, 0, rows(link, row, 1))


@inlined
def update_links(now: Frame, before: Frame, work: Frame, band: range) -> None:
    link, written, precedence = work.link, writers(now), before.precedence
    for i in band:
        own = written[i]
        for j in wide(link.columns):
            link[i, j] = at_least(1 - written[j] - own, 0) * link[i, j] + own * precedence[j]
        link[i, i] = 0


@inlined
def undo_links(now: Frame, before: Frame, work: Frame, band: range) -> None:
    link, written, precedence = work.link, writers(now), before.precedence
    saved_rows, saved_columns = now.saved_rows, now.saved_columns
    for i in band:
        own = written[i]
        for j in wide(link.columns):
            link[i, j] = (link[i, j] - own * precedence[j]) / (1 - written[j] - own)
        link[i, i] = 0
    for slot in range(int(now.saved_count[0])):
        place = int(now.saved_places[slot])
        for i in band:
            link[i, place] = saved_columns[slot, i]
        if band.start <= place < band.stop:
            for j in wide(link.columns):
                link[place, j] = saved_rows[slot, j]


@inlined
def update_links_back(now: Frame, before: Frame, d: Frame, work: Frame, band: range) -> None:
    """From here on, this band of `d.link` is the gradient of the last step's."""
    old, written, precedence = work.link, writers(now), before.precedence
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
def follow(now: Frame, before: Frame, work: Frame, band: range) -> None:
    link, was_read, forward, backward = work.link, readers(before), now.read_forward, now.read_backward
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
def follow_back(before: Frame, d: Frame, work: Frame, band: range) -> None:
    link, was_read, d_forward, d_backward = work.link, readers(before), d.read_forward, d.read_backward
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
def forward(now: Frame, before: Frame, work: Frame, edits: Edits) -> None:
    """An edit needs all the links in the step's own frame, so they are then one band."""
    locations, edited = now.link.rows, is_edited(now, now.link, edits)
    size = locations if edited else BAND
    save_worn(now, work)
    clear(flat(now.read_backward))
    for start in range(0, locations, size):
        band = range(start, min(start + size, locations))
        update_links(now, before, work, band)
        if edited:
            put(flat(now.link), 0, flat(work.link))
            hook(now, now.link, edits)
            put(flat(work.link), 0, flat(now.link))
        follow(now, before, work, band)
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
    if edited:
        put(flat(work.link), 0, flat(now.link))
    for start in range(0, locations, size):
        band = range(start, min(start + size, locations))
        follow_back(before, d, work, band)
        if edited:
            hook_back(now, d, now.link, edits)
            put(flat(work.link), 0, flat(now.link))
        undo_links(now, before, work, band)
        update_links_back(now, before, d, work, band)
    put_back(flat(work.by_row), 0, flat(d.weights))
