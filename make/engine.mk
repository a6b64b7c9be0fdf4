# The engine that records a process.

all: $(LIB)/usample-engine

# It is static, so that it starts where there are no files. Debian has Zydis only in shared form.
ZYDIS := $(BUILD)/objects/zydis

$(ZYDIS).s $(ZYDIS).lds &: $(realpath $(shell $(CC) -print-file-name=libZydis.so)) \
		make/embed_library.py
	$(call step,embed,$<)
	$(PYTHON) make/embed_library.py $< $(ZYDIS).s $(ZYDIS).lds

$(ZYDIS).o: $(ZYDIS).s
	$(AS) $< -o $@

# It can also start inside a running process: see record/adoption/entry.S and own_heap.c.
ADOPTION_FLAGS := -Wl,-e,engine_start,--wrap=__sbrk,--wrap=_dl_early_allocate
$(call object_of,native/bbcount/record/adoption/own_heap.c): FILE_FLAGS += -fno-stack-protector -fno-lto

$(LIB)/usample-engine: $(call object_of,native/programs/engine.c) $(call archives_for,recorder) \
		$(ZYDIS).o $(ZYDIS).lds
	$(call step,link)
	$(CC) $(CFLAGS) -static-pie $(LINK_FLAGS) $(ADOPTION_FLAGS) \
		$(filter-out %.lds,$^) -Wl,-T,$(ZYDIS).lds -o $@

# Light code runs with the guest's vector registers and FS base: see translate/context.h.
LIGHT_SOURCES := native/support/intervals.c native/support/map.c \
	$(addprefix native/analyses/check/,core/ranges.c routines/models.c routines/scans.c) \
	native/replaylog/feed.c native/replaylog/records.c \
	$(filter-out %/prepare.c %/table.c,$(wildcard native/bbcount/definedness/*.c)) \
	$(addprefix native/bbcount/, guest/absent.c guest/hash.c guest/memory.c guest/space.c \
	guest/shadow.c replay/fault_signals.c replay/replay.c replay/stack_room.c \
	$(addprefix record/,memory/barriers.c memory/lazy.c signals/catcher.c \
		$(addprefix calls/,descriptor_calls.c lending.c procfs.c procfs_paths.c quick_calls.c) \
		seccomp/bpf_run.c seccomp/judging.c threads/robust.c \
		$(addprefix core/,descriptors.c host_clock.c journal.c notice.c thread.c ticks.c)) \
	$(addprefix translate/,cache.c context.c debug.c dispatch.c emit.c instruction.c links.c \
		outline.c pairs.c planning.c shares.c stack_loads.c transfers.c translation.c \
		watch.c sites/translation.c sites/visits.c \
		$(addprefix instrument/,buffers.c repeats.c callouts.c notes.c spans.c watchpoints.c)))
LIGHT_SOURCES += $(addprefix native/analyses/validity/,follow.c ranges.c registers.c reports.c \
	shadow_map.c sparse.c stack.c steps.c)
LIGHT_SOURCES += native/analyses/costs/python_glimpses.c $(addprefix native/stacks/python/,links.c peek.c)
$(call object_of,$(LIGHT_SOURCES)): make/engine.mk
$(call object_of,$(LIGHT_SOURCES)): FILE_FLAGS += -mgeneral-regs-only -fno-stack-protector \
	$(if $(findstring clang,$(CC)),-fno-builtin,-fno-tree-loop-distribute-patterns) -fno-lto

# Every system call clears a few small structures. Tuned generically, gcc does so with `rep stos`,
# which takes longer to start than plain stores take to finish. No newer instruction is used.
CALL_PATH_SOURCES := $(addprefix native/bbcount/, translate/run.c replay/events.c \
	$(addprefix record/,calls/calls.c calls/quick_calls.c calls/scratch.c core/journal.c recorder.c))
$(call object_of,$(CALL_PATH_SOURCES)): make/engine.mk
$(call object_of,$(CALL_PATH_SOURCES)): FILE_FLAGS += -mtune=skylake
# Without vectors, XXH3 keeps its sums in registers only if its loops are unrolled.
$(call object_of,native/bbcount/guest/hash.c): FILE_FLAGS += -fpeel-loops
