"""`offpath app` for the six packet applications, `scaling` and `elasticity`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from offpath import words
from offpath.app_columns import PACKET_APPS
from offpath.columns import PARAMETER_BY_KEY
from offpath_bench import terminal
from offpath_bench.apps.packets import elasticity as timelines
from offpath_bench.apps.packets import running, settings, web
from offpath_bench.apps.packets import scaling as model
from offpath_bench.commands import app, pool_options
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.pool.members import chosen_nodes
from offpath_bench.suite import REPEAT
from offpath_bench.testbed import load_testbed

_SUMMARIES = {
    "ids": "intrusion detection by Snort's rules",
    "ipcomp": "an IPComp gateway",
    "ipsec": "an IPsec ESP gateway",
    "firewall": "a firewall",
    "flow-monitor": "a flow monitor",
    "load-balancer": "an HTTP load balancer",
}
_RUN_FLAGS = {
    **pool_options.TERMS_FLAGS,
    "replicas": f"{pool_options.REPLICAS_HELP} Default: what carries most.",
    "duration": "Of each repetition, unless the input is a file. Default: 200ms.",
    "repeat": "Repetitions, interleaved. Default: 3, or 1 with --output.",
    "label": "Kept with each point.",
}
_SCALING_FLAGS = pool_options.TERMS_FLAGS | {"size": pool_options.TRAFFIC_FLAGS["size"]}
_ELASTICITY_FLAGS = pool_options.TERMS_FLAGS | {
    "cause": "rescale or failover. Default: both.",
    "rate": "Packets per second. Default: 200k/s.",
    "duration": "Before it, and after it. Default: 500ms.",
}
_parse_duration = PARAMETER_BY_KEY["duration"].parse


def _conclude(
    name: str, out: Path | None, no_report: bool, measure: Callable[[Path], None]
) -> None:
    directory = out or new_directory(name)
    with terminal.interruptible(partial(app.kept, directory)):
        measure(directory)
        app.conclude(directory, with_report=not no_report)


def _command(name: str) -> Callable[..., None]:
    ways = (*running.POOL_WAYS, *running.ACTOR_WAYS * (name in running.AS_ACTORS))
    is_web = name == "load-balancer"
    helps = _RUN_FLAGS if is_web else pool_options.TRAFFIC_FLAGS | settings.FLAGS[name] | _RUN_FLAGS

    def command(
        testbed: TestbedOption = "local",
        alternative: Annotated[list[str] | None, app.choice_option(ways, "all")] = None,
        out: OutOption = None,
        no_report: app.NoReportOption = False,
        **typed: str | None,
    ) -> None:
        flags, machines = Flags.among(typed, helps), load_testbed(testbed)
        terms, writes = pool_options.terms_in(flags), "output" in flags.content
        chosen = app.choices(alternative, ways) or (("pool",) if writes else ways)
        repeat = flags.value_or("repeat", REPEAT.parse, 1 if writes else 3)
        with ExitStack() as stack:
            if is_web:
                flags.content.update(servers=stack.enter_context(web.servers(3)), listen="0")
            is_local = not any(n.launcher or n.guest for n in chosen_nodes(machines, terms.nodes))
            source, sink = pool_options.traffic_in(flags, is_local)
            if sink["kind"] == "file" and len(chosen) * repeat > 1:
                flags.refuse("output", "a file takes one alternative and one repetition")
            job = running.Job(
                *(name, settings.settings_of(name, flags), source, sink, chosen),
                flags.value("replicas", pool_options.parse_counts) or {},
                flags.value_or("duration", _parse_duration, 200 * 10**6),
                repeat,
                flags.value("label", str),
            )
            _conclude(
                f"{machines.name}-{name}",
                out,
                no_report,
                partial(running.measure, machines, terms, job),
            )

    command.__name__ = name
    command.__doc__ = f"Measure {_SUMMARIES[name]}, on one core and on a pool."
    add_flags(command, helps, str | None)
    return command


def scaling(
    testbed: TestbedOption = "local",
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Profile the packet applications, and model larger pools of such nodes."""
    flags, machines = Flags.among(typed, _SCALING_FLAGS), load_testbed(testbed)
    source = {
        "kind": "generated",
        "size_bytes": flags.value_or("size", pool_options.parse_size, 512),
    }
    recipes = {
        name: {"pipeline": name, "settings": settings.settings_of(name, flags)}
        for name in PACKET_APPS
        if name != "load-balancer"
    }
    measure = partial(model.measure, machines, pool_options.terms_in(flags), recipes, source)
    _conclude(f"{machines.name}-scaling", out, no_report, measure)


def elasticity(
    testbed: TestbedOption = "local",
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Rescale a running pipeline, and freeze one of its nodes."""
    flags, machines = Flags.among(typed, _ELASTICITY_FLAGS), load_testbed(testbed)
    causes = app.listed(flags, "cause", partial(words.parse_word, valid=timelines.CAUSES))
    measure = partial(
        timelines.measure,
        machines,
        pool_options.terms_in(flags),
        causes or timelines.CAUSES,
        flags.value_or("rate", pool_options.parse_rate, 200e3),
        flags.value_or("duration", _parse_duration, 500 * 10**6),
    )
    _conclude(f"{machines.name}-elasticity", out, no_report, measure)


add_flags(scaling, _SCALING_FLAGS, str | None)
add_flags(elasticity, _ELASTICITY_FLAGS, str | None)
COMMANDS: tuple[Callable[..., None], ...] = (*map(_command, PACKET_APPS), scaling, elasticity)
