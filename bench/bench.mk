# The benchmarks. PEER_LIB names the Intercept Layer's library, and SUITES picks from bench/overhead.py or commands.py.
# SAVINGS holds arguments for bench/savings.py.

BENCH_PARTS := $(addprefix $(BUILD)/bench/,load launch libidle.so libempty.so)

$(BUILD)/bench/load: $(call object,bench/load.c core/opencl/api.c)
	$(LINK) -Wl,--no-as-needed -lOpenCL

$(BUILD)/bench/libidle.so: $(call object,bench/idle_queues.c tests/mock/objects.c)
	$(LINK) -shared

$(BUILD)/bench/libempty.so:
	$(LINK) -shared -x c /dev/null

.PHONY: bench
bench: all $(BENCH_PARTS) $(BUILD)/bench/mixed_load $(BUILD)/tests/subject $(BUILD)/tests/libgpu.so
	BUILD=$(BUILD) $(PYTHON) bench/overhead.py $(SUITES)

$(BUILD)/bench/mixed_load: $(call object,bench/mixed_load.c tests/subjects/rig.c)
	$(LINK) -lOpenCL -ldl

.PHONY: bench-commands
bench-commands: all $(BENCH_PARTS) $(BUILD)/bench/mixed_load $(BUILD)/tests/libmock.so
	BUILD=$(BUILD) $(PYTHON) bench/commands.py $(SUITES)

$(BUILD)/bench/flaws: $(call objects,bench/flaws) $(call object,tests/subjects/rig.c)
	$(LINK) -lOpenCL -ldl -lm

.PHONY: bench-savings bench-gate
bench-savings: all $(BUILD)/bench/flaws $(BUILD)/tests/libgpu.so
	BUILD=$(BUILD) $(PYTHON) bench/savings.py $(SAVINGS)

$(BUILD)/bench/regressions: $(call object,bench/regressions.c tests/subjects/rig.c)
	$(LINK) -lOpenCL

bench-gate: all $(BUILD)/bench/regressions
	BUILD=$(BUILD) $(PYTHON) bench/gate.py

.PHONY: bench-python
bench-python: all
	$(PYTHON) bench/python_sites.py $(BUILD)/libclprof.so

.PHONY: bench-page
bench-page: all $(BENCH_PARTS)
	BUILD=$(BUILD) $(PYTHON) bench/page.py $(PAGES)

$(BUILD)/bench/launch: $(call object,bench/inspect/launch.c core/base/list.c)
	$(LINK) -lOpenCL

.PHONY: bench-inspect
bench-inspect: all $(BUILD)/bench/launch
	BUILD=$(BUILD) $(PYTHON) bench/inspect_limits.py
	BUILD=$(BUILD) $(PYTHON) bench/inspect_trials.py $(KERNELS)

$(BUILD)/bench/sampled_load: $(call object,bench/sampled_load.c)
	$(LINK) -lOpenCL

.PHONY: bench-sampling
bench-sampling: all $(BENCH_PARTS) $(BUILD)/bench/sampled_load $(addprefix $(BUILD)/tests/,libmock.so shares shares++ confine)
	BUILD=$(BUILD) $(PYTHON) bench/sampling.py $(SUITES)
