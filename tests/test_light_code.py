"""Light code runs while the processor holds the guest's vectors and FS base (translate/context.h).

A library call that a compiler slips into it may damage only registers that this processor lacks,
or only on a rare path. So every path through the built programs' machine code is followed, up to
the call of context_use_engine.
"""

import re
from typing import NamedTuple

import pytest

import harness

# It swaps the state itself, runs the guest, ends the process, or calls the vDSO or the recorder.
NOT_FOLLOWED = re.compile(
    r"context_use_guest\b|machine_enter$|assertion_failed$|host_clock_read$"
    r"|offer_(block|call|reach|fault|chunk|visit|note)\b|report_(change|lock)\b"
    # It calls through a table, and all the files of rules are light.
    r"|rule_apply$"
    # These read the guest's vectors, or borrow one and give it back.
    r"|read_(mmx|[xyz]mm|opmask|legacy_state)|guest_move$"
)
ENDS_PATH = re.compile(r"context_use_engine(_without_x87)?\b|assertion_failed$")
GUEST_STATE = re.compile(r"%([xyz]?mm\d|k[0-7]|st\b|fs:)|^f")
PREFIXES = re.compile(r"^((bnd|notrack|repz|data16|cs) +)+")
PADDING = re.compile(r"nop|xchg +%ax,%ax|int3")


class Instruction(NamedTuple):
    function: str
    text: str
    following: int

    def target(self):
        """The address and function that a direct transfer goes to, or two Nones."""
        found = re.fullmatch(r"(?:call|j\w+) +([0-9a-f]+) <([^+]+).*>", self.text)
        return (int(found[1], 16), found[2]) if found else (None, None)

    def leaves(self):
        """Whether it returns, perhaps by way of a function that is not followed."""
        name = self.text.startswith("jmp") and self.target()[1]
        return self.text.startswith("ret") or bool(name and NOT_FOLLOWED.match(name))


class Program:
    def __init__(self, path):
        listing = harness.run(["objdump", "--disassemble", "--no-show-raw-insn", path]).stdout
        self.entries, lines = {}, []
        for line in listing.splitlines():
            if found := re.fullmatch(r"([0-9a-f]+) <(.+)>:", line):
                function = found[2]
                self.entries[function] = int(found[1], 16)
            elif found := re.fullmatch(r" *([0-9a-f]+):\t([^#]*).*", line):
                lines.append((int(found[1], 16), function, PREFIXES.sub("", found[2].strip())))
        self.code = {
            address: Instruction(function, text, following[0])
            for (address, function, text), following in zip(lines, lines[1:])
        }
        self.stays_light = {}
        self.reached, self.offences = set(), set()

    def cases_of(self, function):
        """Where a switch's table leads: to code that nothing else in the function reaches."""
        code = {at: one for at, one in self.code.items() if one.function.split(".")[0] == function}
        targets = {one.target()[0] for one in code.values()}
        cases, is_cut_off = [], False
        for address, instruction in code.items():
            if not PADDING.match(instruction.text):
                if is_cut_off and address not in targets:
                    cases.append(address)
                is_cut_off = instruction.text.startswith(("jmp", "ret", "ud2"))
        return cases

    def successors(self, instruction):
        target, name = instruction.target()
        text = instruction.text
        self.reached.add(instruction.function)
        if GUEST_STATE.search(text) or "@plt" in text or re.match(r"call +\*|jmp +\*.*%rip", text):
            self.offences.add(f"{instruction.function}: {text}")
            return []
        if name and ENDS_PATH.match(name) or text.startswith("ud2"):
            return []
        if text.startswith("call"):
            goes_on = NOT_FOLLOWED.match(name) or self.follow(target)
            return [instruction.following] if goes_on else []
        if instruction.leaves():
            return []
        if text.startswith("jmp"):
            return [target] if target else self.cases_of(instruction.function.split(".")[0])
        return [instruction.following, *([target] if target else [])]

    def follow(self, entry):
        """Notes a function's offences, and says whether it can return without the swap."""
        if entry not in self.stays_light:
            self.stays_light[entry] = True
            seen, pending = set(), [entry]
            while pending:
                address = pending.pop()
                if address not in seen:
                    seen.add(address)
                    pending += self.successors(self.code[address])
            self.stays_light[entry] = any(self.code[at].leaves() for at in seen)
        return self.stays_light[entry]


@pytest.mark.parametrize(
    "name, handler", [("usample-engine", "catch_signal"), ("usample-replay", "catch_fault")]
)
def test_light_code_leaves_the_guests_state_alone(name, handler):
    program = Program(harness.LIB / name)
    program.follow(program.entries["dispatch"])
    program.follow(program.entries["cache_search"])
    program.follow(program.entries["dispatch_go_on"])
    program.follow(program.entries[handler])
    assert not program.offences
    assert {"translate", "guest_copy", "links_install", "run_catch_fault"} <= program.reached


def test_quick_calls_leave_the_guests_state_alone():
    program = Program(harness.LIB / "usample-engine")
    program.follow(program.entries["quick_call_record"])
    program.follow(program.entries["judge_quick_call"])
    program.follow(program.entries["lazy_reach"])
    assert not program.offences
    assert {"record_encode", "hash_event", "hash_short_output", "guest_copy"} <= program.reached


def test_visits_to_shared_memory_leave_the_guests_state_alone():
    program = Program(harness.LIB / "usample-engine")
    for entry in ("site_visit", "site_finish_update", "journal_shadow", "observe_lock"):
        program.follow(program.entries[entry])
    assert not program.offences
    assert {"shadow_refresh", "spans_of", "record_encode", "guest_exchange"} <= program.reached


def test_steps_of_a_check_leave_the_guests_state_alone():
    program = Program(harness.LIB / "usample-replay")
    for entry in ("step_visit", "step_mend_fault", "sweep_chunk", "sweep_origins"):
        program.follow(program.entries[entry])
    assert not program.offences
    assert {"follow_instruction", "ranges_store", "shadow_map_fill"} <= program.reached


def test_the_models_of_string_routines_leave_the_guests_state_alone():
    program = Program(harness.LIB / "usample-replay")
    table = (harness.TESTS.parent / "native/analyses/check/routines/models.c").read_text()
    for model in {"routine_check_copy", *re.findall(r'{"\w+", +(check_\w+),', table)}:
        program.follow(program.entries[model])
    assert not program.offences
    assert {"scan_forwards", "scan_pairs", "validity_defined"} <= program.reached


def test_notes_leave_the_guests_state_alone():
    program = Program(harness.LIB / "usample-replay")
    for entry in ("notes_visit", "glimpse_take"):
        program.follow(program.entries[entry])
    assert not program.offences
    assert {"buffers_add_note", "peek_slowly", "python_next_thread"} <= program.reached


def test_other_code_would_be_noticed():
    program = Program(harness.LIB / "usample-engine")
    program.follow(program.entries["instruction_decode"])
    assert any("Zydis" in offence for offence in program.offences)
