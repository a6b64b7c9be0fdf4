# Builds, tests and measures usample. `make -f setup.mk help` lists the targets.

VERSION := 0.1.0
BUILD := build
LIB := $(BUILD)/lib/usample
PYTHON := /usr/bin/python3

MAKEFLAGS += --jobs=$(shell nproc) --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

CFLAGS ?= -O2 -g
PROJECT_FLAGS := -std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -D_GNU_SOURCE -Inative \
	-DUSAMPLE_VERSION='"$(VERSION)"'
LINK_FLAGS := -Wl,--as-needed,-z,now,-z,noexecstack

object_of = $(patsubst %,$(BUILD)/objects/%.o,$(1))

# Everything but the entry points goes into one archive, from which each program takes its share.
SOURCES := $(sort $(shell find native -name '*.c' -o -name '*.S'))
SHARED_SOURCES := $(filter-out native/programs/% native/module/% native/bbcount/vdso/%,$(SOURCES))
ARCHIVE := $(BUILD)/objects/libusample.a

.PHONY: all
all: $(ARCHIVE) ## Build everything into build/ (the default)

$(BUILD)/objects/%.o: % setup.mk
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) $(FILE_FLAGS) -MMD -MP -c $< -o $@

$(ARCHIVE): $(call object_of,$(SHARED_SOURCES))
	@rm -f $@
	@$(AR) qcsT $@ $^

include $(wildcard make/*.mk)
-include $(patsubst %.o,%.d,$(call object_of,$(SOURCES)))
