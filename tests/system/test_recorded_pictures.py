"""Pictures of a live recording, which has what folded input lacks: events, tasks and cut stacks."""
import json

from browser import browser  # noqa: F401
from harness import run, workload
from picture_support import Page


def test_events_and_cut_stacks_are_shown(browser, tmp_path):  # noqa: F811
    outputs = [tmp_path / f"p.{ending}" for ending in ("html", "json", "speedscope.json", "svg")]
    run("-e", "cpu-clock,task-clock", "--event", "task-clock", "--max-stack", "2",
        *(f"-o{path}" for path in outputs), "--", workload("chain"), "200", status=0)
    events = json.loads(outputs[1].read_text())["events"]
    page = Page(browser, outputs[0])
    for event in reversed(events):
        assert page.find("#event").get_property("value") == event["name"]
        assert page.status()[1].endswith(f"{event['samples']:,} samples")
        assert f"Truncated stacks: {event['truncated']} " in page.find("#notices").text
        assert [page.point(0.1, row)[0] for row in (1, 2)] == ["chain", "[truncated]"]
        page.press("e")

    speedscope = json.loads(outputs[2].read_text())
    assert speedscope["activeProfileIndex"] == 1
    assert [(profile["unit"], sum(profile["weights"])) for profile in speedscope["profiles"]] == [
        ("nanoseconds", event["period"]) for event in events]
    assert f"Truncated stacks: {events[1]['truncated']} " in outputs[3].read_text()
