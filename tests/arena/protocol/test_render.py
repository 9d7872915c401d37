import re

from hypothesis import given, settings
from hypothesis import strategies as st

from arena.protocol import Flow, Observation
from arena.protocol.render import narrate

names = st.sampled_from(["h1", "h2", "h3", "r1"])
flows = st.builds(
    Flow,
    names,
    names,
    st.just("tcp"),
    st.sampled_from([22, 80]),
    st.just(84),
    st.sampled_from(["reachable", "blocked"]),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(flows, min_size=1, unique=True))
def test_the_grouped_lines_name_exactly_the_violations(violations):
    text = narrate(Observation(brief="", violations=violations))
    named = [
        Flow(src, dst, "tcp", int(port), 84, "reachable" if verb == "work" else "blocked")
        for verb, port, sources, ends in re.findall(r"- must (\w+).*tcp/(\d+) 84B from (.*) to (.*)", text)
        for src in sources.split()
        for dst in ends.split()
    ]
    assert sorted(named, key=repr) == sorted(violations, key=repr)


def test_a_long_list_is_cut_and_says_so():
    violations = [Flow(f"h{n}", f"h{n + 1}", "icmp", None, 84, "reachable") for n in range(5000)]
    text = narrate(Observation(brief="", violations=violations))
    assert len(text) < 8200
    assert text.startswith("5000 flows")
    assert text.endswith("more lines like these")


def test_under_a_complaint_nothing_is_said_of_the_flows():
    assert narrate(Observation(brief="", step=2, exit_code=1, output="no\n")) == "Step 2 exited with 1:\nno"
