"""`test`: each claim's finding in each seed, and the verdict over seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ntm_probe import registry
from ntm_probe.analysis import limits
from ntm_probe.analysis.model_sets import ModelSet, SeedModel, Source, gather
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.tracking import track_heads
from ntm_probe.claims.claim import (
    INAPPLICABLE,
    LABELS,
    MEANINGS,
    NO_EVIDENCE,
    NO_MEMORY,
    UNTESTED,
    Claim,
    claims_about,
    listed_claims,
)
from ntm_probe.display import with_notes
from ntm_probe.errors import ProbeError, choose
from ntm_probe.models.machine import Machine
from ntm_probe.statistics.shares import verdict
from ntm_probe.tasks import Task

Claims = str | Claim | type[Claim] | Sequence[str | Claim | type[Claim]] | None


@dataclass(frozen=True, eq=False)
class Examination:
    """All that `test` finds."""

    model_set: ModelSet
    claims: dict[str, Claim]
    table: pd.DataFrame  # A row for each claim (and checkpoint): the verdict.
    seeds: pd.DataFrame  # A row for each claim and seed (and checkpoint): its mechanism, score and deciding numbers.
    measured: dict[str, xr.Dataset]  # By claim, with a leading `seed`; or `snapshot`, for all checkpoints.

    @cached_property
    def heads(self) -> pd.DataFrame:
        """The same models' heads, as `track_heads` gives them."""
        return track_heads(self.model_set, episodes=4)


def examine(
    source: Source,
    claims: Claims = None,
    task: Task | str | None = None,
    *,
    all_seeds: bool = False,
    solved_below: float | None = None,
    checkpoint: int | str | None = None,
    episodes: int | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "auto",
    episodes_by_claim: Mapping[str, int] | None = None,
) -> Examination:
    """As `test`, but with each seed's findings and measurements beside the verdicts.

    `episodes_by_claim` replaces `episodes` for the claims that it names.
    """
    model_set = gather(source, task, set=set, checkpoint=checkpoint, solved_below=solved_below, device=device)
    chosen = _choose_claims(model_set.task, claims, model_set.model)
    counts = {name: (episodes_by_claim or {}).get(name, episodes) for name in chosen}
    room = min(_room_for(claim, model_set, counts[name]) for name, claim in chosen.items())

    def measure(job: tuple[Claim, SeedModel]) -> xr.Dataset:
        claim, member = job
        measured, finding = claim.examine(member.model, model_set.task, counts[claim.name])
        eligible = all_seeds or claim.every_seed_counts or member.is_evidence
        counted = eligible and finding.mechanism not in NO_EVIDENCE
        facts = {"solved": member.solved is not False, "eligible": eligible, "counted": counted}
        return measured.assign_coords(member.labels | facts | finding._asdict())

    count = len(model_set.members)
    results = parallel_map(
        measure, [(claim, member) for claim in chosen.values() for member in model_set.members], room
    )
    measured = {name: _stack(results[index * count :][:count]) for index, name in enumerate(chosen)}
    seeds = {name: _per_seed(claim, measured[name]) for name, claim in chosen.items()}
    table = pd.DataFrame([row for name, claim in chosen.items() for row in _verdicts(claim, seeds[name], model_set)])
    table = with_notes(table, _notes(chosen, model_set, all_seeds))
    return Examination(model_set, chosen, table, pd.concat(seeds.values(), ignore_index=True), measured)


def test(
    source: Source,
    claims: Claims = None,
    task: Task | str | None = None,
    *,
    all_seeds: bool = False,
    solved_below: float | None = None,
    checkpoint: int | str | None = None,
    episodes: int | None = None,
    set: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Claims about the task (by default all), each with a verdict over the solved seeds.

    `source` is a recording, or models with their `task`. `all_seeds` counts unsolved seeds too. `checkpoint` is a
    number of sequences, or "all". A seed that could not be tested is no evidence, and is tallied under `untested`.
    `examine` also gives each seed's findings, and is what the plots take.
    """
    return examine(
        source,
        claims,
        task,
        all_seeds=all_seeds,
        solved_below=solved_below,
        checkpoint=checkpoint,
        episodes=episodes,
        set=set,
        device=device,
    ).table


test.__test__ = False  # type: ignore[attr-defined]  # Or pytest would collect it from users' files that import it.


def meaning(claim: Claim, mechanism: str) -> str:
    """What it means to find that mechanism, as a clause."""
    return {**MEANINGS, **claim.variants, **claim.rivals, claim.mechanism: "as the claim says"}[mechanism]


def _choose_claims(task: Task, wanted: Claims, model: Machine) -> dict[str, Claim]:
    listed = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable | None) else wanted or []
    names = [one if isinstance(one, str) else registry.register(one).name for one in listed]
    known = claims_about(task)
    names = names or list(listed_claims(task, model))
    if not names:
        raise ProbeError(f"there is no claim about {task.name} to test; for one of your own, {registry.HOW_TO_IMPORT}")
    return {name: known[name] for name in (choose(f"{task.name} claim", name, known) for name in names)}


def _room_for(claim: Claim, model_set: ModelSet, episodes: int | None) -> int:
    """How many threads the free memory has room for. Each run is checked again as it starts."""
    task, model, (steps, copies, at_once) = model_set.task, model_set.model, claim.cost
    count, steps = claim.episodes if episodes is None else episodes, steps or task.most_steps(task.largest_sizes)
    count = min(limits.check_episodes(count), at_once or count)
    return limits.check_runs(model, count, steps, model.heads.values(), copies=copies * limits.COPIES)


def _stack(each: list[xr.Dataset]) -> xr.Dataset:
    dim = "seed" if len({one["seed"].item() for one in each}) == len(each) else "snapshot"
    labels = [name for name, coord in each[0].coords.items() if not coord.ndim]
    return xr.concat(each, dim, data_vars="all", coords=labels, join="outer", compat="override")


def _per_seed(claim: Claim, measured: xr.Dataset) -> pd.DataFrame:
    labels = [name for name in LABELS if name in measured]
    numbers = [name for name, value in measured.items() if value.ndim == 1]
    table = pd.DataFrame({"claim": claim.name} | {name: measured[name].to_numpy() for name in [*labels, *numbers]})
    table.insert(len(labels), "supports", table["mechanism"].map(claim.is_supported_by))
    return table


def _verdicts(claim: Claim, seeds: pd.DataFrame, model_set: ModelSet) -> list[dict[str, Any]]:
    """A row for each stage of training. `seeds` has a row for each member, in order."""
    models = [member.model for member in model_set.members if claim.applies_to(member.model)]
    rows = {member: row for row, member in enumerate(model_set.members)}
    with claim.guarded():
        decided = next(filter(None, map(claim.decided_in_advance, models)), None)
        return [
            {"claim": claim.name}
            | ({} if sequences is None else {"sequences": sequences})
            | _verdict(claim, seeds.take([rows[member] for member in stage]), decided, claim.lacking(stage[0].model))
            for sequences, stage in model_set.stages.items()
        ]


def _verdict(claim: Claim, seeds: pd.DataFrame, decided: str | None, lacking: list[str]) -> dict[str, Any]:
    eligible, counted = seeds[seeds["eligible"]], seeds[seeds["counted"]]
    supporting = int(counted["supports"].sum())
    result = verdict(supporting, len(counted))
    mechanism = _commonest(counted) or _commonest(eligible)
    if decided:
        reason = f"The settings decide this in advance. {decided}"
    elif counted.empty:
        reason = _why_no_evidence(seeds, lacking)
    else:
        reason = result.reason
        if mechanism and mechanism != claim.mechanism:
            reason += f" The commonest finding is {mechanism} ({meaning(claim, mechanism)})."
        if len(counted) < len(eligible):
            reason += f" {len(eligible) - len(counted)} more could not be tested, which is no evidence either way."
    evidence = ""
    if mechanism not in (None, NO_MEMORY, INAPPLICABLE, UNTESTED):
        numbers = eligible.loc[eligible["mechanism"] == mechanism, ~seeds.columns.isin([*LABELS, "claim", "supports"])]
        evidence = claim.evidence(numbers.iloc[0].to_dict() | numbers.median(numeric_only=True).to_dict())
    return {
        "verdict": "inconclusive" if decided else result.verdict,
        "seeds": len(counted),
        "seeds_supporting": supporting,
        "untested": len(eligible) - len(counted),
        "unsolved": int((~seeds["solved"]).sum()),
        "mechanism": mechanism,
        "mechanisms": ", ".join(f"{name} {count}" for name, count in eligible["mechanism"].value_counts().items()),
        "score": counted["score"].dropna().median(),
        "low": result.share.low if len(counted) else np.nan,
        "high": result.share.high if len(counted) else np.nan,
        "evidence": evidence,
        "reason": reason,
        "statement": claim.statement,
        "where": claim.where,
    }


def _commonest(seeds: pd.DataFrame) -> str | None:
    return next(iter(seeds["mechanism"].value_counts().index), None)


def _why_no_evidence(seeds: pd.DataFrame, lacking: list[str]) -> str:
    if set(seeds["mechanism"]) == {INAPPLICABLE}:
        return f"The claim does not apply, so there is no evidence either way: the model has no {', '.join(lacking)}."
    mechanism = NO_MEMORY if set(seeds["mechanism"]) == {NO_MEMORY} else _commonest(seeds[seeds["eligible"]])
    if mechanism:
        return f"No seed could be tested, so there is no evidence either way: {MEANINGS[mechanism]}."
    return "No seed solved the task, so there is no evidence either way."


def _notes(claims: dict[str, Claim], model_set: ModelSet, all_seeds: bool) -> list[str]:
    notes, members = [], model_set.members
    left_out = [str(member.seed) for member in members if not member.is_evidence]
    exempt = [name for name, claim in claims.items() if claim.every_seed_counts]
    if left_out and not all_seeds and len(exempt) < len(claims):
        seeds = "seed" if len(left_out) == 1 else "seeds"
        exception = f" Every seed counts for {', '.join(exempt)}." if exempt else ""
        notes.append(
            f"Unsolved, and so no evidence either way: {seeds} {', '.join(left_out)}. "
            f"--all-seeds counts them, and --solved-below sets another bar.{exception}"
        )
    if len({member.sequences for member in members}) > 1:
        notes.append("At each number of sequences, every seed is tested at its latest snapshot, solved or not.")
    for claim in claims.values():
        with claim.guarded():
            caveats = {claim.caveat(member.model) for member in members if claim.applies_to(member.model)}
        notes += [f"{claim.name}: {caveat}" for caveat in sorted(filter(None, caveats))]
    return notes
