"""Machines that exist only as sysfs trees, and the parser's view of them."""
import json
import os
import re
import subprocess

from support import BUILD


def intel_core(name, number, **more):
    files = {"type": number, "format/event": "config:0-7", "format/umask": "config:8-15",
             "format/edge": "config:18", "format/inv": "config:23", "format/cmask": "config:24-31",
             "format/ldlat": "config1:0-15", "events/cpu-cycles": "event=0x3c",
             "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", **more}
    return {f"{name}/{path}": value for path, value in files.items()}


def memory_controller(index):
    files = {"type": 20 + index, "cpumask": "0,4", "format/event": "config:0-7",
             "format/umask": "config:8-15", "events/cas_count_read": "event=0x04,umask=0x03",
             "events/cas_count_read.scale": "6.103515625e-5", "events/cas_count_read.unit": "MiB"}
    return {f"uncore_imc_{index}/{path}": value for path, value in files.items()}


def arm_core(name, number, cpus):
    return {f"{name}/type": number, f"{name}/cpus": cpus, f"{name}/format/event": "config:0-15",
            f"{name}/events/cpu_cycles": "event=0x0011"}


COMMON = {"software/type": 1, "tracepoint/type": 2, "breakpoint/type": 5, "kprobe/type": 6}
MACHINES = {
    "intel": {**intel_core("cpu", 4, **{"format/wide": "config3:0-7",
                                        "events/per_core": "event=1,umask=?",
                                        "events/paced": "event=2,period=2000003"}),
              **memory_controller(0), **memory_controller(1), "intel_pt/type": 9},
    "hybrid": {**intel_core("cpu_core", 4, cpus="0-3", **{"events/slots": "umask=0x4"}),
               **intel_core("cpu_atom", 10, cpus="4-5")},
    "amd": {"cpu/type": 4, "cpu/format/event": "config:0-7,32-35", "ibs_op/type": 11,
            "ibs_op/format/cnt_ctl": "config:19"},
    "big-little": {**arm_core("armv8_cortex_a53", 8, "0-3"),
                   **arm_core("armv8_cortex_a72", 9, "4-5")},
}
TRACING = {"events/enable": 0, "events/sched/enable": 0, "events/sched/filter": "",
           "events/sched/sched_switch/id": 300, "events/sched/sched_wakeup/id": 301,
           "events/sched/sched_waking/id": 302, "events/syscalls/sys_enter_read/id": 700,
           "events/probe/up/id": 900, "events/probe_a/main/id": 901, "events/ftrace/function/id": 1,
           "kprobe_events": "p:probe/up up", "uprobe_events": "p:probe_a/main /a:0x1",
           **{f"events/many/e{i}/id": 1000 + i for i in range(17)}}


def write_tree(directory, files):
    for path, value in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(f"{value}\n")
    return directory


def parse(texts, *options, env=None):
    """For each text its events, or the message that refuses it."""
    result = subprocess.run([BUILD / "tests/probes/events", *map(str, options)], check=True,
                            input="".join(f"{text}\n" for text in texts), text=True, timeout=120,
                            stdout=subprocess.PIPE, env={**os.environ, **(env or {})})
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(answers) == len(texts)
    return answers


def attributes(event):
    """Each is under the last of its names: "sample_freq", "config1"."""
    pairs = re.findall(r"(\{.*?\}|[\w-]+): ([^,]+)", event["attributes"])
    return {short_name(name): number(value) for name, value in pairs}


def short_name(name):
    return name.strip("{ }").split()[-1]


def number(text):
    return int(text, 0) if text[0].isdigit() else text
