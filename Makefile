# Shortcuts over CMake. Each target installs what it lacks. docs/testing.md describes them all.

# Tests to run, as a pattern over suite/name: make test FILTER='gemm*/*'
FILTER ?=
# Percentage of the usual rounds under an emulator.
EMULATED_EFFORT ?= 5
WERROR ?= OFF
# Any value makes the targets run their long sweeps too, as test-all does.
LONG ?=
# For `make bench-against`: the commit to compare with.
REV ?=
# For `make fuzz`. The default is every operator.
OPERATOR ?=
FUZZ_SECONDS ?= 3600
# An existing Python environment to use, in place of those that are made under build/.
VENV ?=
# The folder that holds sysroot-arm64 and sysroot-armhf.
SYSROOTS ?= build

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: all demo bench bench-c bench-cores bench-against bench-publish bench-models bench-models-publish \
	clean format python-package \
	test test-all test-c test-python test-torch test-peers test-arm64 test-armv7 test-avx512 \
	test-bochs test-old-x86 test-lto python-environments sysroots archives \
	test-clang test-asan test-tsan test-install test-static test-abi test-wheel test-bare \
	test-windows test-macos test-gcd \
	test-divergence test-fuzz fuzz fuzzer-build abi-baseline wheel \
	llama llama-plugin test-llama test-llama-long bench-llama bench-llama-publish \
	lint lint-format lint-tidy lint-tidy-neon lint-python lint-shell lint-workflows

host := $(shell uname -m)
packages := scripts/install-packages
comma := ,

# $(call configure,NAME,OPTIONS) and $(call build,NAME,OPTIONS,TARGETS) work in build/NAME.
configure = cmake -B build/$1 -G Ninja --log-level=WARNING --no-warn-unused-cli \
	-DATTNKIT_WERROR=$(WERROR) $2 >/dev/null
build = $(call configure,$1,$2) && ninja -C build/$1 $3

# $(call suite,NAME,FILTER). Any selection includes the test that the intended ISA is in use.
selection = $(if $1,--filter '@(isa/default|$1)')
suite = build/$1/tests/attnkit_tests $(call selection,$2)
plain_suite = build/$1/tests/attnkit_plain_tests $(call selection,$2)
# Tests start more threads than there are cores, so idle ones must not spin.
test%: export OMP_WAIT_POLICY := passive
emulated := ATTNKIT_TEST_EFFORT=$(EMULATED_EFFORT)
# $(call unless_long,FILTER): the user's filter if there is one, or else this one or all.
unless_long = $(or $(FILTER),$(if $(LONG),,$1))
# Enough to show that a CPU gets kernels that it can run, and that each of those is right.
every_operator := heap/is_unused_with_callers_memory
every_kernel := kernels/*|$(every_operator)
threaded := threads/*|scheduling/*|context/*|*/*thread*
# For a build that differs from test-c's in its compiler alone.
repeated := $(if $(LONG),,ATTNKIT_TEST_EFFORT=$${ATTNKIT_TEST_EFFORT:-20})

# An initialiser need not zero padding, so a later field could not take its place.
no_padding := -fsyntax-only -Wpadded -Werror -Iinclude -xc include/attnkit/attnkit.h

arm64_options := --toolchain cmake/toolchains/aarch64.cmake \
	-DATTNKIT_SYSROOT=$(SYSROOTS)/sysroot-arm64 -DATTNKIT_PLAIN_TESTS=ON
armv7_options := --toolchain cmake/toolchains/armv7.cmake \
	-DATTNKIT_SYSROOT=$(SYSROOTS)/sysroot-armhf -DATTNKIT_PLAIN_TESTS=ON
# $(call qemu,PROGRAM,DEBIAN_ARCH)
qemu = $(emulated) $(if $2,QEMU_LD_PREFIX=$(abspath $(SYSROOTS))/sysroot-$2) $1

all:
	@$(packages) build
	$(call build,release,-DBUILD_TESTING=OFF -DATTNKIT_EXAMPLES=ON,attnkit)

demo: all
	ninja -C build/release demo
	build/release/examples/demo

bench_patterns = $(foreach pattern,$(FILTER),'$(pattern)')
bench-c: all
	ninja -C build/release attnkit_bench
	build/release/bench/attnkit_bench $(bench_patterns)

# A simulation of 64 workers. `make bench-publish` takes the table of a run without FILTER.
bench-cores: all
	ninja -C build/release attnkit_bench
	mkdir -p build/peers
	build/release/bench/attnkit_bench --workers 64 $(or $(bench_patterns),'cores/*' | tee build/peers/cores.md)

# The rows on this tree and on commit REV, in turns. Without REV, on this tree twice: the noise.
base_commit = $(shell git rev-parse --verify '$(REV)^{commit}')
base_library = $(if $(REV),$(CURDIR)/build/base/$(base_commit)/build/libattnkit.a)
bench-against: all
	$(if $(REV),$(MAKE) $(base_library))
	$(call build,release,-DATTNKIT_BENCH_BASE=$(base_library),attnkit_bench_against)
	build/release/bench/against/attnkit_bench_against $(bench_patterns)

$(CURDIR)/build/base/%/build/libattnkit.a:
	mkdir -p build/base/$*
	git archive $* | tar -x -C build/base/$*
	$(call build,base/$*/build,-S build/base/$* -DBUILD_TESTING=OFF,attnkit)

clean:
	rm -rf build

$(SYSROOTS)/sysroot-%:
	scripts/make-sysroot $* $@

build/archives:
	scripts/fetch-archives $@

archives: build/archives
sysroots: $(SYSROOTS)/sysroot-arm64 $(SYSROOTS)/sysroot-armhf

# Tests

test: test-c $(if $(FILTER),,test-python)

test-all:
	LONG=1 .ci/run

test-c:
	@$(packages) build test
	$(call build,native,,$(if $(FILTER),attnkit_tests))
	$(call suite,native,$(FILTER))
	$(if $(FILTER),,ctest --test-dir build/native --output-on-failure -E '^suite$$')

ifeq ($(host),aarch64)
test-arm64:
	@$(packages) build test
	$(call build,native,,attnkit_tests)
	ATTNKIT_TEST_ISA=neon $(call suite,native,$(FILTER))
else
# $(call on_arm64,QEMU_CPU,FEATURES,FILTER)
on_arm64 = QEMU_CPU=$1 ATTNKIT_TEST_ISA=neon ATTNKIT_TEST_FEATURES='$2' \
	$(call qemu,qemu-aarch64,arm64) $(call plain_suite,arm64,$3)
test-arm64: $(SYSROOTS)/sysroot-arm64
	@$(packages) build arm64 qemu
	$(call build,arm64,$(arm64_options),attnkit_plain_tests)
	$(call on_arm64,max,dotprod i8mm fp16 bf16,$(FILTER))
	$(call on_arm64,neoverse-n1,dotprod fp16,$(call unless_long,$(every_kernel)))
	$(call on_arm64,cortex-a72,,$(call unless_long,$(every_kernel)))
endif

test-armv7: $(SYSROOTS)/sysroot-armhf
	@$(packages) build armhf qemu
	arm-linux-gnueabihf-gcc $(no_padding)
	$(call build,armv7,$(armv7_options),attnkit_plain_tests)
	ATTNKIT_TEST_ISA=neon QEMU_CPU=cortex-a15 $(call qemu,qemu-arm,armhf) \
		$(call plain_suite,armv7,$(FILTER))
	ATTNKIT_TEST_ISA=scalar QEMU_CPU=cortex-a15,neon=off $(call qemu,qemu-arm,armhf) \
		$(call plain_suite,armv7,$(call unless_long,$(every_kernel)))

static_options := $(armv7_options) -DBUILD_TESTING=OFF -DATTNKIT_EXAMPLES=ON -DATTNKIT_OPENMP=OFF \
	-DCMAKE_BUILD_TYPE=MinSizeRel '-DCMAKE_EXE_LINKER_FLAGS=-static -Wl,--gc-sections'
# A tenth more than in release 0.1.0.
static_limit := 707289
# One folder, so that the scalar kernels are compiled once.
test-static: $(SYSROOTS)/sysroot-armhf build/archives
	@$(packages) build armhf qemu
	$(call build,static,$(static_options) -DATTNKIT_SIMD=OFF,no_heap)
	scripts/test-static build/static scalar $(static_limit)
	$(call build,static,$(static_options) -DATTNKIT_SIMD=ON -DATTNKIT_ARCHIVES=$(CURDIR)/build/archives,no_heap)
	scripts/test-static build/static neon

ifeq ($(host),x86_64)
cpu_has = $(shell grep -swm1 $1 /proc/cpuinfo)
has_avx512 = $(and $(call cpu_has,avx512bw),$(call cpu_has,avx512dq),$(call cpu_has,avx512vl))
has_avx512_dots = $(and $(has_avx512),$(call cpu_has,avx512_vnni),$(call cpu_has,avx512_bf16))

test-avx512: test-bochs
ifneq ($(has_avx512),)
	@$(packages) build test
	$(call build,native,,attnkit_tests)
	ATTNKIT_TEST_ISA=avx512 $(call suite,native,$(FILTER))
endif

# $(call on_bochs,ISA,FEATURES,FILTER)
define on_bochs
	@$(packages) build test bochs
	$(call build,native,,attnkit_plain_tests)
	$(if $(filter avx2,$1),ATTNKIT_ISA=avx2) ATTNKIT_TEST_ISA=$1 ATTNKIT_TEST_FEATURES='$2' \
		$(emulated) scripts/run-avx512 $(call plain_suite,native,$3)
endef

# What this CPU lacks of AVX-512, its BF16 and the two VNNIs.
bochs_filter = $(if $(has_avx512),$(call unless_long,$(every_kernel)),$(FILTER))
test-bochs:
ifeq ($(has_avx512_dots),)
	$(call on_bochs,avx512,avx_vnni avx512_vnni avx512_bf16,$(bochs_filter))
else
	@echo "skipped: this CPU has AVX-512 with VNNI and BF16, so test-c runs those kernels itself"
endif
ifeq ($(call cpu_has,avx_vnni),)
	$(call on_bochs,avx2,avx_vnni,$(or $(FILTER),kernels/*$(if $(LONG),|gemm/*|narrow_attention/*)))
else
	@echo "skipped: this CPU has AVX-VNNI, so test-c runs those kernels itself"
endif

# $(call on_x86,QEMU_CPU,ISA,NAME,FILTER)
on_x86 = QEMU_CPU=$1,check=off ATTNKIT_TEST_ISA=$2 ATTNKIT_TEST_FEATURES= \
	$(call qemu,qemu-x86_64) $(call plain_suite,$3,$4)
# $(call on_old_x86,NAME,OPTIONS)
define on_old_x86
	@$(packages) build test qemu
	$(call build,$1,$2,attnkit_plain_tests)
	$(call on_x86,Nehalem,scalar,$1,$(call unless_long,$(every_kernel)))
	for cpu in SandyBridge Haswell,-fma Haswell,-f16c Haswell,-avx2 Haswell,-xsave; do \
		$(call on_x86,$$cpu,scalar,$1,$(every_operator)); \
	done
	$(call on_x86,Haswell,avx2,$1,$(every_operator))
endef

test-old-x86:
	$(call on_old_x86,native)

# LTO could carry a kernel's instructions into code that runs on any CPU.
test-lto:
	$(call on_old_x86,lto,-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON)
else
test-avx512 test-bochs test-old-x86 test-lto:
	@echo "skipped: $@ needs an x86-64 host"
endif

# The other compiler, and the build without OpenMP.
test-clang:
	@$(packages) build test clang
	$(call build,clang,-DCMAKE_C_COMPILER=clang -DATTNKIT_OPENMP=OFF,attnkit_tests)
	$(repeated) $(call suite,clang,$(FILTER))

# $(call sanitized,SANITIZERS)
sanitized = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None \
	'-DCMAKE_C_FLAGS=-O1 -gline-tables-only -fsanitize=$1 -fno-sanitize-recover=all'

asan_options = $(call sanitized,address$(comma)undefined)

# Criterion sees a leak report only if it ends in an abort.
test-asan:
	@$(packages) build test clang
	$(call build,asan,$(asan_options),attnkit_tests)
	LSAN_OPTIONS=suppressions=tests/harness/leaks.supp:print_suppressions=0 \
		ASAN_OPTIONS=abort_on_error=1 $(repeated) $(call suite,asan,$(FILTER))

# No input needs much memory or time, so the caps catch a size that was not refused.
fuzzer := build/asan/tests/fuzz/attnkit_fuzz -max_len=512 -len_control=0 -malloc_limit_mb=256 \
	-rss_limit_mb=2048 -timeout=300 -artifact_prefix=build/asan/ -verbosity=0 -print_funcs=0 \
	-report_slow_units=300
fuzzer-build:
	@$(packages) build test clang
	$(call build,asan,$(asan_options),attnkit_fuzz)

# Learning from comparisons would take in addresses, and so differ from run to run.
test-fuzz: fuzzer-build
	$(fuzzer) -seed=1 -use_cmp=0 -runs=$(if $(LONG),100000,30000)

fuzz: fuzzer-build
	mkdir -p build/corpus/$(OPERATOR)
	ATTNKIT_FUZZ_OPERATOR=$(OPERATOR) $(fuzzer) -max_total_time=$(FUZZ_SECONDS) build/corpus/$(OPERATOR)

test-tsan:
	@$(packages) build clang
	$(call build,tsan,$(call sanitized,thread) -DATTNKIT_PLAIN_TESTS=ON,attnkit_plain_tests)
	TSAN_OPTIONS=ignore_noninstrumented_modules=1 ATTNKIT_TEST_EFFORT=20 \
		$(call plain_suite,tsan,$(or $(FILTER),$(threaded)))

test-install:
	@$(packages) build clang python
	scripts/test-install -DATTNKIT_WERROR=$(WERROR)

# $(call abi,check|update)
abi = $(call build,abi,-DBUILD_TESTING=OFF -DBUILD_SHARED_LIBS=ON -DATTNKIT_SIMD=OFF \
	-DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug) && scripts/abi $1 build/abi
test-abi:
	@$(packages) build abi
	gcc $(no_padding)
	$(call abi,check)

abi-baseline:
	@$(packages) build abi
	$(call abi,update)

ifeq ($(host),x86_64)
test-windows: build/archives
	@$(packages) build mingw wine
	$(if $(LONG),,$(emulated)) scripts/test-windows build/archives '$(FILTER)' -DATTNKIT_WERROR=$(WERROR)
else
test-windows:
	@echo "skipped: $@ needs an x86-64 host"
endif

test-macos: build/archives build/venv-zig/zig.ready
	@$(packages) build
	scripts/test-macos build/archives build/venv-zig -DATTNKIT_WERROR=$(WERROR)

# What Debian lacks comes from conda-forge.
has_conda := $(shell command -v micromamba)
build/conda/%.ready:
	micromamba create --yes --quiet --prefix $(abspath build/conda/$*) -c conda-forge $*
	touch $@

# macOS's pool of threads, on the Linux port of its library. Scalar and unoptimised, to be quick.
ifneq ($(has_conda),)
test-gcd: build/conda/libdispatch.ready
	@$(packages) build clang
	$(call build,gcd,-DATTNKIT_OPENMP=OFF -DATTNKIT_SYSTEM_POOL=ON -DATTNKIT_PLAIN_TESTS=ON \
		-DATTNKIT_SIMD=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_COMPILER=clang \
		-DCMAKE_PREFIX_PATH=$(CURDIR)/build/conda/libdispatch,attnkit_plain_tests)
	$(emulated) $(call plain_suite,gcd,$(or $(FILTER),$(threaded)|fork/*|float_mode/*))
else
test-gcd:
	@echo "skipped: $@ needs micromamba"
endif

# Python. The package goes in build/site, so that an environment given as VENV stays as it is.

numpy_venv := $(or $(VENV),build/venv-numpy)
full_venv := $(or $(VENV),build/venv-full)
pip_install := -m pip install --quiet --disable-pip-version-check
# $(call needs,ENVIRONMENT/SET): the file that marks a set of packages as installed.
needs = $(if $(VENV),,build/$1.ready)

build/venv-numpy/numpy.ready: requirements := ml_dtypes numpy pytest ruff
build/venv-full/dev.ready: requirements := --only-deps '.[dev]'
build/venv-full/bench.ready: requirements := --only-deps '.[bench]'
# Without its dependencies, of which it needs only NumPy: the other sends telemetry.
build/venv-full/dev.ready build/venv-full/bench.ready: alone := openvino
build/venv-full/models.ready: requirements := --only-deps '.[models]'
build/venv-tools/wheel.ready: requirements := auditwheel build patchelf
build/venv-zig/zig.ready: requirements := ziglang==0.17.0
build/venv-full/convert.ready: requirements := --only-deps '.[convert]'
build/venv-llama/gguf.ready: requirements := numpy pytest pyyaml
build/%.ready: pyproject.toml
	@$(packages) build python
	python3 -m venv $(@D)
	$(@D)/bin/python $(pip_install) --upgrade pip
	$(@D)/bin/python $(pip_install) --no-compile $(requirements)
	$(if $(alone),$(@D)/bin/python $(pip_install) --no-compile --no-deps $(alone))
	touch $@

python-environments: $(call needs,venv-full/dev) $(call needs,venv-full/bench)

package_sources := pyproject.toml LICENSE NOTICE CMakeLists.txt python/CMakeLists.txt \
	$(shell find cmake dispatch include src python/attnkit python/bindings -name __pycache__ \
		-prune -o -print)
python-package: build/site/attnkit
build/site/attnkit: $(package_sources) $(call needs,venv-numpy/numpy)
	@$(packages) build python
	rm -rf build/site
	$(numpy_venv)/bin/python $(pip_install) --no-deps --target build/site . \
		-C build-dir=build/wheel -C cmake.define.ATTNKIT_WERROR=$(WERROR)

test-python: python-package
	PYTHONPATH=$(CURDIR)/build/site $(numpy_venv)/bin/python -m pytest --quiet

test-torch: python-package $(call needs,venv-full/dev)
	PYTHONPATH=$(CURDIR)/build/site $(full_venv)/bin/python -m pytest --quiet

test-bare: build/archives $(call needs,venv-numpy/numpy)
	@$(packages) build python git
	scripts/test-bare build/archives $(numpy_venv) -DATTNKIT_WERROR=$(WERROR)

# $(call make_wheel,FOLDER,OPTIONS): the sdist, and from it a wheel that needs no other library.
# auditwheel only checks that, and names the glibc.
make_wheel = rm -rf $1 && export PATH=$(CURDIR)/build/venv-tools/bin:$$PATH && \
	python -m build --quiet --outdir $1 $2 \
		-Ccmake.define.ATTNKIT_{CARRY_LIBGOMP=ON,SYSTEM_LIBRARIES=OFF} && \
	auditwheel repair --wheel-dir $1 $1/*.whl && rm $1/*-linux_*.whl
wheel test-wheel: export ATTNKIT_ARCHIVES := $(CURDIR)/build/archives
wheel: build/venv-tools/wheel.ready build/archives
	@$(packages) build python
	$(call make_wheel,dist)

# test-python covers the optimised module, and these builds would take four times as long.
unoptimised := -Ccmake.build-type=None
test-wheel: build/venv-tools/wheel.ready build/archives $(call needs,venv-full/dev)
	@$(packages) build python git
	$(call make_wheel,build/dist,$(unoptimised))
	LONG=$(LONG) scripts/test-wheel build/dist $(full_venv) $(unoptimised)

# Beside other libraries. docs/performance.md has the options: make bench ARGS=--quick

peers_python := PYTHONPATH=$(CURDIR)/build/site $(full_venv)/bin/python
needs_ggml := $(call needs,venv-full/ggml)

build/venv-full/ggml.ready: build/venv-full/bench.ready
	scripts/build-ggml $(@D) $(@D)
	touch $@

# For ATTNKIT_ISA=avx2, in any letter case.
timed_ggml := ggml$(if $(shell grep -ix avx2 <<<'$(ATTNKIT_ISA)'),-avx2)
build/venv-full/ggml-avx2.ready: build/venv-full/bench.ready
	scripts/build-ggml $(@D) $(@D)/ggml-avx2 -DGGML_NATIVE=OFF -DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}=ON
	touch $@

# Quick to compile, and apart from the environment, so that no benchmark times it.
tested_ggml := $(abspath $(or $(VENV),build/ggml-unoptimised))
build/ggml-unoptimised/ggml.ready: $(call needs,venv-full/bench)
	scripts/build-ggml $(full_venv) $(@D) -DCMAKE_{C,CXX}_FLAGS_RELEASE=-DNDEBUG
	touch $@

bench: all python-package $(call needs,venv-full/$(timed_ggml))
	ninja -C build/release attnkit_bench
	$(peers_python) -m bench.peers --limits build/release/bench/attnkit_bench $(ARGS) \
		$(if $(FILTER),'$(FILTER)')

bench-publish: $(call needs,venv-full/bench)
	$(peers_python) -m bench.peers.publish

# docs/pytorch.md has the options: make bench-models ARGS='--model minilm --run attnkit ort'
bench-models: python-package $(call needs,venv-full/models)
	$(peers_python) -m bench.models $(ARGS)

bench-models-publish: $(call needs,venv-full/models)
	$(peers_python) -m bench.models.publish $(ARGS)

test-peers: all python-package $(call needs,ggml-unoptimised/ggml)
	ninja -C build/release attnkit_bench_against
	ATTNKIT_GGML_PREFIX=$(tested_ggml) $(peers_python) -m pytest --quiet bench/peers/tests

test-divergence: python-package $(call needs,venv-full/dev) $(needs_ggml)
	$(peers_python) -m bench.peers.divergence

# The llama.cpp plug-in. docs/llama-cpp.md has the options: make bench-llama FILTER='Q4_0/*'

llama_venv := $(or $(VENV),build/venv-llama)
in_llama := PYTHONPATH=.:integrations/llama.cpp:build/llama/source/gguf-py
llama_tests = -m pytest --quiet integrations/llama.cpp/tests $(if $(FILTER),-k '$(FILTER)')
llama_test_programs := ggml-cpu ggml-rpc ggml-rpc-server llama test-backend-ops

build/llama/fetched: scripts/fetch-llama | $(call needs,venv-llama/gguf)
	scripts/fetch-llama $(llama_venv) build/llama/source
	touch $@

llama-plugin: build/llama/fetched
	@$(packages) build python time
	$(call configure,llama,-S build/llama/source --log-level=ERROR \
		-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/integrations/llama.cpp/host.cmake)
	$(call build,plugin,-DBUILD_TESTING=OFF -DATTNKIT_LLAMA_CPP=$(CURDIR)/build/llama/source \
		-DATTNKIT_LLAMA_BIN=$(CURDIR)/build/llama/bin,ggml-attnkit)
	install -D --target-directory build/llama/bin build/plugin/libggml-attnkit.so

llama: llama-plugin
	ninja -C build/llama $(llama_test_programs) llama-{bench,perplexity,quantize,server}

test-llama: llama-plugin
	@$(packages) lint
	ninja -C build/llama $(llama_test_programs)
	ninja -C build/plugin llama_test_programs
	$(in_llama) $(llama_venv)/bin/python $(llama_tests) -m 'not long'
	@$(call tidy,plugin,$(filter integrations/%.c,$(c_files)))

test-llama-long: llama $(call needs,venv-full/dev) $(call needs,venv-full/convert)
	ninja -C build/plugin llama_requantize
	$(in_llama) $(full_venv)/bin/python $(llama_tests) -m long -rP

bench-llama: llama-plugin
	ninja -C build/llama ggml-cpu llama-bench
	ninja -C build/plugin llama_requantize
	$(in_llama) $(llama_venv)/bin/python -m harness.bench $(ARGS) $(bench_patterns)

bench-llama-publish: build/llama/fetched
	$(in_llama) $(llama_venv)/bin/python -m harness.publish

# Linters. FILES narrows the C ones: make lint-tidy FILES='src/ops/gemm/*.c'

tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $1))
c_files = $(filter %.c %.h %.cpp,$(call tracked,$(FILES)))
# test-llama lints the plug-in, which needs ggml's headers. The others need another system's.
c_sources = $(filter-out integrations/% dispatch/gcd/% dispatch/windows/% tests/abi/msvc/%,$(filter %.c,$(c_files)))
# The analyzer's own budget is 225,000 steps a function, which takes most of the time.
analyzer_budget := $(if $(LONG),,-Xclang -analyzer-config -Xclang max-nodes=15000)
# $(call tidy,NAME,SOURCES)
tidy = $(if $2,printf '%s\n' $2 | xargs -P $$(nproc) -n 1 clang-tidy-14 --quiet -p build/$1 \
	$(addprefix --extra-arg=,$(analyzer_budget)) 2>&1 | sed '/^[0-9]* warnings\? generated/d')

lint: lint-format lint-tidy lint-tidy-neon lint-python lint-shell lint-workflows

lint-format:
	@$(packages) lint
	@clang-format-14 --dry-run --Werror $(c_files)

lint-tidy:
	@$(packages) build test lint
	$(call configure,lint)
	@$(call tidy,lint,$(filter-out src/neon/% $(if $(filter x86_64,$(host)),,src/avx%),$(c_sources)))

lint-tidy-neon: $(SYSROOTS)/sysroot-arm64
	@$(packages) build lint $(if $(filter aarch64,$(host)),,arm64)
	$(call configure,lint-arm64,$(arm64_options))
	@$(call tidy,lint-arm64,$(filter src/neon/% dispatch/cpu.c dispatch/call.c,$(c_sources)))

lint-python: $(call needs,venv-full/dev)
	@$(packages) build python lint
	$(full_venv)/bin/ruff format --check
	$(full_venv)/bin/ruff check
	$(full_venv)/bin/mypy
	$(call configure,bindings,-DBUILD_TESTING=OFF -DATTNKIT_PYTHON=ON \
		-DPython_EXECUTABLE=$(abspath $(full_venv))/bin/python)
	@$(call tidy,bindings,$(filter python/%.cpp,$(c_files)))

lint-shell:
	@$(packages) lint
	shellcheck -x .ci/run $(shell grep -lE '^#.*bash' scripts/*)

lint-workflows: $(if $(has_conda),build/conda/actionlint.ready)
	@$(packages) lint
	$(if $(has_conda),build/conda/actionlint/bin/actionlint,@echo "skipped: $@ needs micromamba")

format: $(call needs,venv-numpy/numpy)
	@$(packages) lint
	@clang-format-14 -i $(c_files)
	$(numpy_venv)/bin/ruff format
