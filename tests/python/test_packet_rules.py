"""The files of the firewall and of intrusion detection."""

import random
import re
from contextlib import suppress

import pytest

from command import written
from offpath.errors import InputError
from offpath_bench.apps.packets import firewall_rules, snort_patterns, snort_rules

CLEAN = "deny tcp 10.0.0.0/8 any 10.1.2.3 80-443\nallow any any any any any\n"
HEADER = "Action;Protocol;Source;Source port;Destination;Destination port"
RULE = 'alert tcp [10.0.0.0/8,!10.1.0.0/16] any -> $HOME_NET 80: (content:"a|3b|"; sid:9;)'


def firewall(tmp_path, text):
    return firewall_rules.read_rules(written(tmp_path / "rules", text))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.upper().replace(" ", ",").replace("\n", "\r\n\r\n"),
        f"\ufeffOur rules\n;;;;;\n{HEADER}\n{CLEAN.replace(' ', ';')}",
        "# action proto dst dst_port src sport\ndeny tcp 10.1.2.3 80-443 10.0.0.0/8 any\n"
        "# allow or deny: action first, then protocol\nallow any any any any any",
        "# web\n" + CLEAN.replace(" ", "\t\t").replace("\n", " # why\n"),
        "protocol,action,comment,destination,destination_port,source,source_port\n"
        '6,drop,"a, b",10.1.2.3/32,80:443,10.0.0.0/255.0.0.0,*\n*,permit,,*,*,*,*\n',
    ],
)
def test_firewall_rules_as_people_save_them(tmp_path, text):
    assert firewall(tmp_path, text) == firewall(tmp_path, CLEAN)
    assert firewall(tmp_path, text).startswith(
        "0 167772160 4278190080 167838211 4294967295 0 65535"
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN.replace("deny", "dney"), "neither allow nor deny"),
        (CLEAN.replace("80-443", "443-80"), "no port"),
        (CLEAN.replace("tcp", "icmp"), "only a rule for tcp or udp"),
        (CLEAN.replace("10.1.2.3", "::1"), "no IPv4 address"),
        (CLEAN + "deny tcp any\n", "6 parts"),
        (f"block;tcp;any;any;any;80\n{HEADER}\n{CLEAN}", "neither allow nor deny"),
        (f"{HEADER}\ndney tcp\n{HEADER}\n{CLEAN}", "6 parts"),
        (f"Our rules\n{CLEAN}{HEADER}", "6 parts"),
        (f"name;{HEADER}\n#1 web;deny;tcp;any;any;any;80", "a name or a comment"),
        (f"{CLEAN}# action protocol dst dport src sport\n{CLEAN}", "another order"),
        ("", "0 rules|empty"),
    ],
)
def test_a_wrong_firewall_rule_is_never_passed_over(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        firewall(tmp_path, text)


def test_a_snort_header_becomes_ranges():
    (rule,) = snort_rules.parse_rules(f"ipvar HOME_NET 0.0.0.1\n{RULE}").rules
    first = 10 << 24
    assert rule == (
        f"9 0 0 1 6 6 2 {first} {first + 65535} {first + 2 * 65536} {first + 2**24 - 1} "
        "1 0 65535 1 1 1 1 80 65535 1 1 \\x61\\x3b 0 "
    )


@pytest.mark.parametrize(
    "text",
    [
        RULE.replace("(", "\n(\n  # why\n").replace("; ", ";\n\n").replace(";)", ";\n)"),
        RULE.replace("; ", "; \\\n  ").replace("|3b|", "\\\n|3b|"),
        f"/* old:\n{RULE.replace('9', '8')}\n*/ {RULE} /* and\n{RULE.replace('9', '7')} */",
        f"#begin\n{RULE.replace('9', '8')}\n#end\n{RULE} # it's 5\" long",
        RULE.replace("sid", 'msg:"see #1 /* there"; sid'),
    ],
)
def test_snort_rules_as_people_write_them(text):
    found = snort_rules.parse_rules(f"ipvar HOME_NET any # the office\n{text}")
    assert found.rules == snort_rules.parse_rules(RULE).rules and not found.warnings


def test_what_is_passed_over_or_assumed_of_snort_rules_is_said():
    newer = RULE.replace("a|3b|", "b").replace("sid", "rev:2; sid")
    found = snort_rules.parse_rules(f"{newer}\n{RULE}\n{RULE[:-1]}\n/*\n{RULE}")
    assert found.rules == snort_rules.parse_rules(newer).rules
    assert found.warnings == [
        "1 rule is left out for a later rule or revision with the same sid (line 2)",
        "1 rule is left out for options that do not end (line 3)",
        '1 rule is used with "any" for $HOME_NET, which the file does not define (line 1)',
    ]
    assert "line 2" in snort_rules.parse_rules(f"{RULE}\n/*\n{RULE}").warnings[0]


def test_every_damaged_snort_rule_is_used_or_counted():
    draw, used = random.Random(1), 0
    for _ in range(2000):
        line = list(RULE)
        for _ in range(draw.randint(1, 3)):
            line[draw.randrange(1, len(line) - 1)] = draw.choice(["", *'"|;:[]!,$\\() 0é'])
        found = snort_rules.parse_rules("".join(line))
        assert len(found.rules) + sum(map(len, found.left_out.values())) == 1
        used += len(found.rules)
    assert 50 < used < 1500


@pytest.mark.parametrize(
    ("options", "matching"),
    [
        ('content:"ab"; fast_pattern:only;', [b"ab", b"AB", b"abcd", b"abcx"]),
        ('content:"ab"; fast_pattern;', [b"ab", b"abcd", b"abcx"]),
        ('content:"ab"; content:!"x"; offset:2;', [b"abcd"]),
    ],
)
def test_what_snort_implies(options, matching):
    (rule,) = snort_rules.parse_rules(f"alert ip any any -> any any ({options} sid:1;)").rules
    count, *words = rule.split()[18:]
    wanted, barred = words[1 : 2 * int(count) : 2], words[2 * int(count) + 2 :: 2]
    assert matching == [
        payload
        for payload in (b"ab", b"AB", b"abcd", b"abcx")
        if all(re.search(each.encode(), payload) for each in wanted)
        and not any(re.search(each.encode(), payload) for each in barred)
    ]


def test_a_chain_of_contents_matches_where_a_plain_search_does():
    draw, matched = random.Random(2), 0
    for _ in range(1500):
        payload, ends, patterns = bytes(draw.choices(b"ab", k=12)), {0}, []
        for names in (("offset", "depth"), ("distance", "within")):
            content, skip = bytes(draw.choices(b"ab", k=2)), draw.randrange(4)
            span = draw.choice((None, 2, 3, 5))
            patterns.append(snort_patterns.parse_content(f'"{content.decode()}"'))
            for name, value in zip(names, (skip, span), strict=True):
                with suppress(snort_patterns.UnsupportedError):
                    patterns[-1].modify(name, str(value))
            ends = {
                start + 2
                for end in ends
                for start in range(end + skip, end + skip + (span or 99) - 1)
                if payload[start : start + 2] == content
            }
        ((_, _, expression),) = snort_patterns.joined(patterns)
        assert bool(re.search(expression.encode(), payload)) == bool(ends)
        matched += bool(ends)
    assert 100 < matched < 1400
