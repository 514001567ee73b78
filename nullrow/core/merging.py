"""Joins the models of several studies of the same items into one study, as if they had run together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nullrow.core.scores import Scores, combination_name, own_control_name
from nullrow.core.study import Part, Study


class Member(NamedTuple):
    """A model that takes part: its study, its name there, and its name in the joined study."""

    study: Study
    own_name: str
    name: str


def shared_controls(part: Part) -> list[Scores]:
    """Return the controls that every model faces."""
    return [scorer for scorer in part.scorers if scorer.role == "control" and scorer.control_for is None]


def merged(studies: Sequence[Study], members: Sequence[Member], *, is_only_model: bool = False) -> Study:
    """Return the first study with these models, their own controls, and the shared controls of all the studies.

    Every study must have the same parts, with the same items in the same order.
    """
    places = _merged_order(
        [list(dict.fromkeys(map(_place, study.scorers))) for study in (*studies, *(each.study for each in members))]
    )
    parts = []
    for index, part in enumerate(studies[0].parts):
        shared: dict[str, Scores] = {}
        for study in studies:
            for control in shared_controls(study.parts[index]):
                # The constant predicts the label as soon as any scorer of the run does.
                if control.name not in shared or (control.is_chance and control.on_label_scale):
                    shared[control.name] = control
        own = [scorer for member in members for scorer in _scorers_of(member, index, is_only_model)]
        parts.append(
            replace(part, scorers=sorted([*own, *shared.values()], key=lambda each: places.index(_place(each))))
        )
    return replace(studies[0], parts=parts)


def _scorers_of(member: Member, part: int, is_only_model: bool) -> Iterator[Scores]:
    """Yield the model and each scorer that belongs to it, under their new names."""
    for scorer in member.study.parts[part].scorers:
        if scorer.name == member.own_name:
            yield replace(scorer, name=member.name)
        elif scorer.made_from == member.own_name:
            yield replace(scorer, name=combination_name(member.name), made_from=member.name)
        elif scorer.control_for == member.own_name and scorer.control_type:
            name = own_control_name(scorer.control_type, member.name, is_only_model=is_only_model)
            yield replace(scorer, name=name, control_for=member.name)


def _place(scorer: Scores) -> tuple[str, str]:
    """Return what fixes a scorer's place in a study. All models share one, and so do their own controls of a type."""
    if scorer.role == "model":
        return "model", "combination" if scorer.made_from else ""
    return ("own control", scorer.control_type) if scorer.control_type else ("shared control", scorer.name)


def _merged_order(orders: list[list[tuple[str, str]]]) -> list[tuple[str, str]]:
    """Return one order that keeps each of these. A new place goes before the next that is known, or else last."""
    merged_order: list[tuple[str, str]] = []
    for order in orders:
        for at, place in enumerate(order):
            if place not in merged_order:
                later = [merged_order.index(each) for each in order[at + 1 :] if each in merged_order]
                merged_order.insert(min(later, default=len(merged_order)), place)
    return merged_order
