"""What a user can ask of the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from offpath_paths.planning.workload import Workload


@dataclass(frozen=True)
class PlotOptions:
    #: Values as typed, by result column. A point must have one of each column's values.
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Replaces each figure's title, for which `{}` stands. Empty means no title.
    title: str | None = None
    #: New names for legend entries, or for words in them such as a path or a transport.
    renames: Mapping[str, str] = field(default_factory=dict)
    #: The report explains its plan. Default: the one that the run was measured for.
    workload: Workload | None = None
    #: A matplotlib style, by name or file.
    style: str | None = None
