# Builds, tests and measures usample. `make -f setup.mk help` lists the targets.
# This file compiles native/; each file in make/ adds the programs or the checks of one part.

VERSION := 0.2.0
BUILD := build
LIB := $(BUILD)/lib/usample
OTHER_SYSTEMS := $(BUILD)/debian
PYTHON := /usr/bin/python3

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# Commands are shown only with V=1. A recipe starts with $(call step,VERB) to say what it makes.
ifndef V
.SILENT:
endif
step = @printf '  %-8s %s\n' '$(1)' '$(or $(2),$@)'; mkdir -p $(@D)

CFLAGS ?= -O2 -g
PROJECT_FLAGS := -std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -D_GNU_SOURCE -Inative -Iinclude \
	-DUSAMPLE_VERSION='"$(VERSION)"'
LINK_FLAGS := -Wl,--as-needed,-z,now,-z,noexecstack

# First, so that no other file runs a tool that is not installed yet.
include make/packages.mk

object_of = $(patsubst %,$(BUILD)/objects/%.o,$(1))

# make/layers.txt says which archive each folder goes into.
SOURCES := $(sort $(shell find native -name '*.c' -o -name '*.S'))
folders_in = $(shell awk '$$2 == "$(1)" { print $$1 }' make/layers.txt)
sources_in = $(sort $(wildcard $(foreach folder,$(call folders_in,$(1)),$(folder)/*.[cS])))
# What a program on that side links, of which it takes its share.
archives_for = $(patsubst %,$(BUILD)/objects/lib%.a,$(1) common)
ARCHIVES := $(call archives_for,recorder controller confined)

.PHONY: all clean help
all: $(ARCHIVES) ## Build everything into build/ (the default)

$(BUILD)/objects/%.o: % setup.mk
	$(call step,compile,$<)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) $(FILE_FLAGS) -MMD -MP -c $< -o $@

.SECONDEXPANSION:
$(ARCHIVES): $(BUILD)/objects/lib%.a: $$(call object_of,$$(call sources_in,$$*)) make/layers.txt
	rm -f $@
	$(AR) qcsT $@ $(filter %.o,$^)

# What make/debian.mk leaves belongs to root.
clean: ## Remove everything that was built
	[ ! -d $(OTHER_SYSTEMS) ] || $$([ $$(id -u) = 0 ] || echo sudo) rm -rf --one-file-system $(OTHER_SYSTEMS)
	rm -rf $(BUILD) compile_commands.json

help: ## List these targets
	sed -n 's/^\([a-z_.-]*\):.* ## /\1\t/p' setup.mk make/*.mk | sort | expand -t 23

ifneq ($(filter-out clean help,$(GOALS)),)
include $(filter-out make/packages.mk,$(sort $(wildcard make/*.mk)))
-include $(patsubst %.o,%.d,$(call object_of,$(SOURCES)))
endif
