# The demonstration and the benchmark.

FLAMEGRAPH := /usr/share/perl5/Devel/NYTProf/flamegraph.pl
DEMO := $(BUILD)/demo

.PHONY: demo bench

demo: all ## Install what is missing, build, and profile bzip2 in GDB into a flame graph
	mkdir -p $(DEMO)
	cat /usr/include/*.h /usr/include/linux/*.h >$(DEMO)/big.txt
	rm -f $(DEMO)/big.txt.bz2 $(DEMO)/stacks.*
	echo '$$ gdb --args bzip2 -k $(DEMO)/big.txt'
	gdb -nx -batch -x make/demo.py -ex 'python demonstrate("$(DEMO)/stacks.data")' \
		--args bzip2 -k $(DEMO)/big.txt
	echo '$$ flamegraph.pl $(DEMO)/stacks.data >$(DEMO)/stacks.svg'
	perl $(FLAMEGRAPH) $(DEMO)/stacks.data >$(DEMO)/stacks.svg
	echo 'Open $(DEMO)/stacks.svg in a browser.'

bench: all ## Measure against native runs and other tools (ARGS=--help for the options)
	$(PYTHON) -m bench $(ARGS)
