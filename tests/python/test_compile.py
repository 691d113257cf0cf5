"""`offpath compile`, and how it explains a rejection."""

import pytest

from command import ROOT, offpath, written

pytestmark = pytest.mark.active

START = """#include <offpath/function.h>
struct state { uint64_t n, table[8]; };
uint64_t shared;
OFFPATH_BEGIN(struct state, m)
"""


def test_it_writes_the_object_beside_the_user_and_takes_clang_s_flags(tmp_path):
    assert not offpath("compile", ROOT / "examples/list_sum.c", cwd=tmp_path).stderr
    assert (tmp_path / "list_sum.o").read_bytes().startswith(b"\x7fELF")
    (tmp_path / "more").mkdir()
    written(tmp_path / "more/start.h", START)
    body = "OFFPATH_RETURN(m->table[OFFPATH_INDEX(m->n, COUNT)]);"
    written(tmp_path / "-f.c", f'#include "start.h"\r\n{body}\r\nOFFPATH_END')
    offpath("compile", "-I", "more", "-DCOUNT=8", "-o", "f.o", "--", "-f.c", cwd=tmp_path)
    assert (tmp_path / "f.o").is_file()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (
            "while (m->n > 1) m->n = m->n % 2 ? 3 * m->n + 1 : m->n / 2;",
            "without a memory operation",
        ),
        ("m->n = m->table[m->n];", "Use OFFPATH_INDEX"),
        ("m->n = ((uint64_t*)m)[9];", "outside its state"),
        ("m->n = *(uint64_t*)m->n;", "a number as an address"),
        ("m->n = (uint64_t)m;", "an address as a number"),
        ("uint64_t own; OFFPATH_READ(own, 1, 0);", "parts of the state"),
        ("m->n = shared;", "a global variable"),
        ("uint64_t other(void); m->n = other();", "not inlined"),
        ("__sync_fetch_and_add(&m->n, 1);", "macros for atomics"),
        ("uint64_t was = m->n; OFFPATH_READ(m->n, 1, 0); m->n += was;", "Only the state outlasts"),
    ],
)
def test_a_rejection_shows_the_line_and_keeps_the_old_object(tmp_path, line, reason):
    source = written(tmp_path / "f.c", f"{START}  {line}\nOFFPATH_END\n")
    old = written(tmp_path / "f.o", "the last good one")
    complaint = offpath("compile", source.name, cwd=tmp_path, status=2).stderr
    assert "f.c:5:" in complaint and line in complaint and reason in complaint
    assert old.read_text() == "the last good one"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("m->n = m->table[OFFPATH_INDEX(m->n, 6)];", "power of two"),
        ("if (m->n < 8) m->n = m->table[m->n];", "Use OFFPATH_INDEX"),
        ("OFFPATH_FAA(m->table, 1, 0, 1);", "8 bytes"),
        ("m->n = (int64_t)m->n / (int64_t)m->table[0];", "signed division"),
        ("switch (m->n) { case 9: OFFPATH_READ(m->n, 1, 0); }", "within a switch"),
        ("return 5;", "use_OFFPATH_RETURN"),
        ("OFFPATH_READ(m->n, 64, 0);", "regions end at 63"),
        ("OFFPATH_READ_BYTES(m->n, 1, 0, 16);", "exceeds the part"),
        ("m->n = __builtin_ffsll(m->n);", "counting of bits"),
        ("m->n = __builtin_clz(m->n);", "counting of bits"),
    ],
)
def test_what_is_good_c_but_no_function_gets_short_advice(tmp_path, line, reason):
    source = written(tmp_path / "f.c", f"{START}  {line}\nOFFPATH_END\n")
    complaint = offpath("compile", source, cwd=tmp_path, status=2).stderr
    assert reason in complaint and len(complaint.splitlines()) < 15


def test_a_switch_may_stand_between_memory_operations(tmp_path):
    read, choice = "OFFPATH_READ(m->n, 1, 0);", "switch (m->n) { case 1: OFFPATH_RETURN(7); }"
    source = written(tmp_path / "f.c", f"{START}{read}{choice}{read}\nOFFPATH_END\n")
    assert not offpath("compile", source, cwd=tmp_path).stderr


def test_what_is_no_function_is_refused(tmp_path):
    source = written(tmp_path / "f.c", "int f(void) { return 1; }\n")
    assert "OFFPATH_BEGIN" in offpath("compile", source, cwd=tmp_path, status=2).stderr
    assert "would be overwritten" in offpath("compile", source, "-o", source, status=2).stderr
    assert "no such folder" in offpath("compile", source, "-o", source / "f.o", status=2).stderr
    assert "no such file" in offpath("compile", tmp_path / "g.c", status=2).stderr
