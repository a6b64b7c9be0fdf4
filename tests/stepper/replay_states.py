"""Sourced in GDB: writes a replay's state at chosen times, in the form that the stepper uses."""

import gdb

RED_ZONE = 128


def raw_registers():
    for line in gdb.execute("maintenance print raw-registers", to_string=True).splitlines():
        words = line.split()
        if words and words[-1].startswith("0x"):
            yield words[0], int(words[-1], 16)


def write_states(path, times):
    with open(path, "w") as report:
        for time in times:
            gdb.execute(f"ugo time {time}", to_string=True)
            state = dict(raw_registers())
            try:
                stack = gdb.selected_inferior().read_memory(state["rsp"] - RED_ZONE, 2 * RED_ZONE)
                state["stack"] = int.from_bytes(stack, "little")
            except (gdb.MemoryError, OverflowError):
                state["stack"] = 0
            print(*(f"{name}={value:x}" for name, value in state.items()), file=report)
