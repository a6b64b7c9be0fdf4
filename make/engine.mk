# The engine that records a process.

all: $(LIB)/usample-engine

$(LIB)/usample-engine: $(call object_of,native/programs/engine.c) $(ARCHIVE)
	$(call step,link)
	$(CC) $(CFLAGS) $(LINK_FLAGS) $^ -lZydis -o $@

# Light code runs with the guest's vector registers and FS base: see translate/dispatch.c.
LIGHT_SOURCES := native/support/map.c native/bbcount/guest/memory.c \
	$(addprefix native/bbcount/translate/,cache.c context.c dispatch.c) \
	native/bbcount/record/catcher.c native/bbcount/record/thread.c native/bbcount/replay/replay.c
$(call object_of,$(LIGHT_SOURCES)): FILE_FLAGS += -mgeneral-regs-only -fno-stack-protector
