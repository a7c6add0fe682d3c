"""The event parser, on described machines and against perf."""
import os
import random
import re
import subprocess

import pytest

from event_support import (COMMON, MACHINES, TRACING, attributes, number, parse, short_name,
                           write_tree)
from support import need, need_root

SKYLAKE = {"LIBPFM_FORCE_PMU": "skl"}


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    """The probe's options for each machine."""
    root = tmp_path_factory.mktemp("machines")
    tracing = write_tree(root / "tracing", TRACING)
    return {name: ["-m", write_tree(root / name, {**COMMON, **files}), "-t", tracing]
            for name, files in MACHINES.items()}


def one(text, *options, env=None):
    [events] = parse([text], *options, env=env)
    assert isinstance(events, list), events
    [event] = events
    return {**event, **attributes(event)}


LIKE_PERF = """
    cycles cpu-cycles:u instructions:k branches:pp cache-misses:P ref-cycles:ppp bus-cycles:h
    stalled-cycles-backend:uk branch-misses:D cache-references:e
    L1-dcache-load-misses LLC-stores:u dTLB-prefetch-misses iTLB-loads l1i-miss node branch-loads
    r1a8 r53003c:upp
    cpu-clock task-clock:I faults:G minor-faults:H major-faults:GH cs migrations:kh dummy
    cycles/period=100003/ cpu-clock/freq=99/u instructions/period=0x1000,name=work/pp
    cpu-clock/time=0/ faults/call-graph=no,period=7/ task-clock/call-graph=fp,max-stack=8/
    software/config=2/ software/config=3,config1=5,config2=0x10,period=9/k
    mem:0x1000 mem:0x1000:x mem:0x1008/8:w mem:4096/2:rw:u
    sched:sched_switch syscalls:sys_enter_getppid:u
    sched:sched_process_ex?c
    {cpu-clock,faults} {cpu-clock:k,faults,cs}:u {task-clock,faults/period=3/}:D
    faults,cs:k,task-clock/freq=10/
""".split()
WITH_RATES = [("-c", 5, "sched:sched_wakeup"),
              ("-F", 99, "mem:0x1000"), ("-c", 5000, "mem:0x1000"), ("-c", 50000, "cpu-clock"),
              ("-c", 50000, "cpu-clock/freq=99/"), ("-F", 99, "faults/period=11/")]

# docs/events.md explains each. Whatever is not here must be equal.
OURS_ALONE = {"time", "call-graph", "max-stack", "group", "pmu", "wakeup_watermark"}
RECORDS = {"sample_type", "read_format", "mmap", "mmap2", "comm", "comm_exec", "task", "ksymbol",
           "bpf_event", "sample_id_all", "sample_max_stack", "build_id"}
SET_ON_OPENING = {"size", "disabled", "inherit", "enable_on_exec"}


def perf_attributes(text, *options):
    """What perf first asks the kernel for. It mounts tracefs, so it gets mounts of its own."""
    log = subprocess.run(
        ["unshare", "--mount", "perf", "record", "-vv", "--no-bpf-event", "--synth=no", "-NB",
         *map(str, options), "-e", text, "-o", "-", "true"], stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE, text=True, timeout=120,
        env={**os.environ, "PERF_CONFIG": os.devnull}).stderr
    blocks = re.findall(r"^perf_event_attr:\n((?:  .*\n)+)", log, re.MULTILINE)
    assert blocks, log
    return [{short_name(name): number(value)
             for name, value in re.findall(r"  (\{.*\}|\w+) +(\S+)", block)} for block in blocks]


@pytest.mark.parametrize("case", [(text,) for text in LIKE_PERF] + WITH_RATES,
                         ids=lambda case: " ".join(map(str, case)))
def test_attributes_equal_perfs(case):
    need("perf", "unshare")
    need_root()
    *options, text = case
    [events] = parse([text], *options)
    assert isinstance(events, list), events
    all_theirs = perf_attributes(text, *options)
    assert len(all_theirs) >= len(events)
    for event, theirs in zip(events, all_theirs):
        ours = attributes(event)
        assert ours["time"] == ("TIME" in theirs["sample_type"])
        if "max-stack" in text:
            assert ours["max-stack"] == theirs["sample_max_stack"]
        ignored = OURS_ALONE | RECORDS | SET_ON_OPENING
        if not re.search(r":\w*[GH]", text):
            ignored |= {"exclude_guest"}
        assert ({key: value for key, value in ours.items() if value and key not in ignored} ==
                {key: value for key, value in theirs.items() if value and key not in ignored})


@pytest.mark.parametrize("machine, text, expected", [
    ("intel", "cpu/event=0xa8,umask=0x1,inv,cmask=1/u", {"type": 4, "config": 0x18001a8}),
    ("intel", " cpu/ event = 60 , edge /:k ", {"config": 0x4003c, "exclude_user": 1}),
    ("intel", "cpu/mem-loads/P", {"config": 0x1cd, "config1": 3, "name": "cpu/mem-loads/ppp"}),
    ("intel", "cpu/ldlat=28,MEM-LOADS/", {"config": 0x1cd, "config1": 28}),
    ("intel", "mem-loads:pp", {"config": 0x1cd, "precise_ip": 2, "wakeup_watermark": 1}),
    ("intel", "cpu/event=mem-loads/", {"config": 0x1cd}),
    ("intel", "cpu/r1a8/", {"type": 4, "config": 0x1a8}),
    ("intel", "cpu/instructions/", {"type": 0, "config": 1}),
    ("intel", "cpu/per_core,umask=2/", {"config": 0x201}),
    ("intel", "paced", {"config": 2, "sample_freq": 2000003}),
    ("intel", "cpu/event=1,name='a,b/c:d=e'/P", {"name": "a,b/c:d=e"}),
    ("intel", "cycles/period=100003,call-graph=no,time=0/pp", {"wakeup_watermark": 1, "parts": []}),
    ("intel", "mem:0x10/8:w/name=x,period=2/u", {"name": "x", "config2": 8, "sample_freq": 2}),
    ("intel", "syscalls:sys_enter_read:P", {"config": 700, "hook": 2, "sample_freq": 1}),
    ("intel", "probe:up", {"config": 900, "hook": 3}),
    ("intel", "probe_a:main", {"config": 901, "hook": 4}),
    ("amd", "cpu/event=0x28f/", {"config": 0x20000008f}),
    ("hybrid", "cycles:P", {"name": "cycles:ppp", "parts": [
        ["cpu_atom", 0, 10 << 32, [4, 5]], ["cpu_core", 0, 4 << 32, [0, 1, 2, 3]]]}),
    ("hybrid", "LLC-loads", {"parts": [
        ["cpu_atom", 3, 10 << 32 | 2, [4, 5]], ["cpu_core", 3, 4 << 32 | 2, [0, 1, 2, 3]]]}),
    ("hybrid", "r3c", {"parts": [["cpu_atom", 10, 60, [4, 5]], ["cpu_core", 4, 60, [0, 1, 2, 3]]]}),
    ("hybrid", "cpu/event=1/", {"pmu": "cpu_atom|cpu_core"}),
    ("hybrid", "cpu_atom/instructions/", {"parts": [["cpu_atom", 0, 10 << 32 | 1, [4, 5]]]}),
    ("hybrid", "mem-loads", {"pmu": "cpu_atom|cpu_core"}),
    ("hybrid", "slots", {"pmu": "cpu_core"}),
    ("hybrid", "faults", {"parts": []}),
    ("big-little", "cycles", {"parts": [["armv8_cortex_a53", 8, 0x11, [0, 1, 2, 3]],
                                        ["armv8_cortex_a72", 9, 0x11, [4, 5]]]}),
])
def test_events_of_other_machines(on, machine, text, expected):
    event = one(text, *on[machine])
    assert {key: event.get(key) for key in expected} == expected


@pytest.mark.parametrize("machine, text, by_ibs", [
    ("amd", "cycles:uP", True), ("amd", "r76:up", True), ("amd", "r0c1:upp", True),
    ("amd", "ibs_op/cnt_ctl=1/u", True), ("amd", "cycles:u", False),
    ("amd", "instructions:up", False), ("intel", "cycles:uP", False)])
def test_ibs_leaves_levels_to_the_program_and_needs_cpus_on_6_1(on, machine, text, by_ibs):
    event = one(text, *on[machine])
    assert event["drop_kernel"] and not event["on_every_cpu"]
    assert ("exclude_kernel" in event, "exclude_hv" in event) == (not by_ibs, not by_ibs)
    assert one(text, "-6", *on[machine])["on_every_cpu"] == by_ibs


@pytest.mark.parametrize("text", ["uncore_imc/cas_count_read/", "imc/cas_count_read/",
                                  "uncore_imc_*/cas_count_read/", "cas_count_read"])
def test_uncore_events_are_counted_on_every_instance(on, text):
    event = one(text, "-s", *on["intel"])
    assert event["parts"] == [[f"uncore_imc_{i}", 20 + i, 0x304, [0, 4]] for i in (0, 1)]
    assert (event["scale"], event["unit"]) == (2 ** -14, "MiB")
    assert "bpfprof stat" in parse([text], *on["intel"])[0]


def test_counting_takes_no_samples(on):
    event = one("cycles/period=1000/uP", "-s", *on["amd"])
    assert not {"sample_freq", "freq", "precise_ip", "sample_type"} & event.keys()
    assert event["exclude_kernel"]


def test_counters_on_several_pmus_are_summed_and_uncore_ones_keep_to_their_cpus(tmp_path):
    need_root()
    cpus = sorted(os.sched_getaffinity(0))
    faults = {"type": 1, "events/work": "config=2"}
    files = {f"{pmu}/{path}": value for pmu in ("one", "two") for path, value in faults.items()}
    files |= {"three/type": 1, "three/events/work": "config=999", "box/type": 1,
              "box/cpumask": cpus[0], "box/events/all": "config=2"}
    [[work, alone, missing, box]] = parse(["{work,faults},three/work/,box/all/"], "-r",
                                          "-m", write_tree(tmp_path, files))
    assert 100 * len(cpus) <= alone["count"] and abs(work["count"] - 2 * alone["count"]) < 20
    assert missing["unsupported"] and not missing["count"] and not work["unsupported"]
    assert box["count"] >= 100


def test_patterns_and_groups_name_each_event(on):
    [events] = parse(["g{sched:sched_wak*/period=2/,cycles:k}:uD, s*:*_read"], *on["intel"])
    assert [(event["name"], attributes(event).get("group")) for event in events] == [
        ("sched:sched_wakeup/period=2/uD", "leader"), ("sched:sched_waking/period=2/u", "member"),
        ("cycles:ku", "member"), ("syscalls:sys_enter_read", None)]


@pytest.mark.parametrize("text, expected", [
    ("inst_retired.any_p", {"type": 4, "config": 0xc0}),
    ("MEM_LOAD_RETIRED:L3_MISS:upp", {"config": 0x20d1, "precise_ip": 2, "exclude_kernel": 1}),
    ("skl::uops_issued.any:u:c=1:i=1", {"config": 0x180010e, "exclude_kernel": 1}),
    ("br_misp_retired.all_branches/period=99/k", {"sample_freq": 99, "exclude_user": 1}),
])
def test_vendor_names(on, text, expected):
    event = one(text, *on["intel"], env=SKYLAKE)
    assert {key: event.get(key) for key in expected} == expected


def test_libpfm_is_loaded_only_for_a_name_that_nothing_else_knows(on, capfd):
    trace = {"LD_DEBUG": "files", **SKYLAKE}
    parse(["cycles:P,faults,r1,mem-loads,cpu/event=1/,sched:sched_switch"], *on["intel"], env=trace)
    assert "libpfm" not in capfd.readouterr().err
    parse(["inst_retired.any_p"], *on["intel"], env=trace)
    assert "libpfm" in capfd.readouterr().err


REFUSED = {
    "instrutions": "did you mean 'instructions'", "L1-dcache-load-mises": "'L1-dcache-load-misses'",
    "sched_switch": "'sched:sched_switch'", "sched:sched_swich:u": "'sched:sched_switch'",
    "mem_loads": "'cpu/mem-loads/'", "mem_load_retired.l3_mis": "'mem_load_retired.l3_miss'",
    "cpu/mem-lods/": "did you mean 'mem-loads'", "cpu/umsk=1/": "did you mean 'umask'",
    "cpus/event=1/": "did you mean 'cpu'", "cycles/peroid=1/": "did you mean 'period'",
    "zzzzzzzzzzzz": "bpfprof list", "iTLB-stores": "unknown event", "many:*": "17 tracepoints",
    "cpu/event=0x100/": "0xff", "cpu/event=x/": "number", "cpu/wide=1/": "config3",
    "cpu/per_core/": "umask=NUMBER", "cpu/mem-loads,paced/": "one event", "cpu/event=1": "slash",
    "cpu/event=/": "incomplete", "cycles/period=0/": "period=0", "cycles/time=2/": "0 to 1",
    "cycles/period=1,freq=1/": "twice", "cycles/max-stack=99999/": "1 to 4096",
    "cycles/call-graph=lbr/": "lbr", "cycles/no-inherit/": "no-inherit",
    "cycles/overwrite/": "overwrite", "cycles/branch_type=any/": "branch_type",
    "cycles/aux-output/": "aux-output", "sched:sched_switch/config=1/": "config",
    "{cycles,faults}:S": "modifier S", "cycles:b": "modifier b", "{cycles:pp}:pp": "too many p",
    "{cycles,faults:D}": "leader", "{cycles": "brace", "cycles}": "brace", "{{cycles}}": "brace",
    "{}": "missing", "mem:main": "bad breakpoint", "mem:0x10:wx": "bad breakpoint",
    "intel_pt//u": "trace", "kprobe/config1=1/": "perf probe", "ftrace:function": "records",
    "bpf-output": "records", "duration_time": "no counter", "r" + "f" * 17: "unknown event",
    "cycles," * 9999: "too long",
}


def test_refusals_name_the_cause(on):
    answers = parse(list(REFUSED), *on["intel"], env=SKYLAKE)
    assert {text[:40]: answer for (text, words), answer in zip(REFUSED.items(), answers)
            if not isinstance(answer, str) or words not in answer} == {}


def test_mangled_events_are_parsed_or_refused_and_names_parse_to_themselves(on):
    generator = random.Random(1)
    seeds = 3 * LIKE_PERF + [text for text in REFUSED if len(text) < 99]
    texts = []
    for _ in range(1500):
        text, other = generator.choice(seeds), generator.choice(seeds)
        at = generator.randrange(len(text) + 1)
        insert = generator.choice([*"{}/,:='* .", "", other[generator.randrange(len(other)):]])
        texts.append(text[:at] + insert + text[at + generator.randrange(3):])
    answers = parse(texts, *on["hybrid"], env={"LIBPFM_FORCE_PMU": "ix86arch"})
    assert all(answers)
    alone = [events[0] for text, events in zip(texts, answers)
             if isinstance(events, list) and not re.search("name|[{]", text)]
    assert len(alone) > 50
    assert parse([event["name"] for event in alone], *on["hybrid"],
                 env={"LIBPFM_FORCE_PMU": "ix86arch"}) == [[event] for event in alone]
