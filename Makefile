# Short cuts that also set the machine up. The build itself is CMake's.

export AWS_EC2_METADATA_DISABLED := true
export NO_GCE_CHECK := true
export HF_HUB_OFFLINE := 1
export REELFEED_INDEX_CACHE := off
JOBS ?= $(shell nproc 2>/dev/null || sysctl -n hw.ncpu)
PREFIX ?= /usr/local

PYTHON_ENV = $$(scripts/python-env test tests/requirements.txt)
PEER_ENV = $$(scripts/python-env peer bench/requirements.txt)
LEROBOT_ENV = $$(PYTHON=$$(scripts/conda-program python3.12 python=3.12) \
	scripts/python-env lerobot bench/requirements-lerobot.txt)
READERS_ENV = $$(scripts/python-env readers bench/requirements-readers.txt)
OPENPI_ENV = $$(scripts/python-env openpi tests/agreement/requirements-openpi.txt)
PACKAGING_ENV = $$(scripts/python-env packaging tests/packages/requirements.txt)
DOCS_ENV = $$(scripts/python-env docs docs/requirements.txt)
GPU_ENV = $$(scripts/python-env gpu tests/gpu/requirements.txt)
DARWIN_ENV = $$(scripts/python-env darwin tests/requirements-darwin.txt)
# $(call in_site,folder under build/)
in_site = PYTHONPATH=$(CURDIR)/build/$(1):$(CURDIR) PATH=$(CURDIR)/build/$(1)/bin:$$PATH
IN_SITE = $(call in_site,site)
IN_TEST_SITE = $(call in_site,test-site)
WITH_NUMPY = -DPython_EXECUTABLE=$(PYTHON_ENV)/bin/python
WITH_MINIO = REELFEED_TEST_MINIO=$$(scripts/conda-program minio minio-server)
PYTEST = $(PYTHON_ENV)/bin/python -m pytest --numprocesses $$(($(JOBS) + 1)) --dist worksteal \
	$(PYTEST_ARGS)
C_FILES = $(shell find bench examples include python src tests -name '*.[ch]')
CTEST = ctest --output-on-failure --parallel $(JOBS) --no-tests=error --test-dir

# $(call cmake_build,folder under build/,options)
cmake_build = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2) && \
	cmake --build build/$(1) --parallel $(JOBS)
CHECKED = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=RelWithDebInfo -DREELFEED_TESTS=ON \
	-DREELFEED_WERROR=ON -DREELFEED_ASSERTIONS=ON \
	-DCMAKE_C_FLAGS_RELWITHDEBINFO="-O1 -gline-tables-only"
# $(call pip_build,site,build folder,options)
pip_build = env=$(PYTHON_ENV) && $$env/bin/python -m pip install --quiet --no-build-isolation \
	--no-deps --upgrade --target build/$(1) --config-settings build-dir=build/$(2) $(3) .
# $(call site_of,folder under build/): lays out what CMake has built as pip would.
site_of = cd build/$(1) && rm -rf site && mkdir -p site/bin && cp reelfeed site/bin && \
	cp -r $(CURDIR)/python/reelfeed site && cp _native.abi3.so site/reelfeed
ASAN = address,undefined

.PHONY: build install demo python python-checked wheel test test-c test-python test-new-curl \
	test-torch test-jax test-memory test-posix check lint lint-scripts format asan tsan neon \
	fuzz sweep soak coverage compare compare-wheel compare-convert compare-transforms \
	test-distributed test-packages python-wheel test-wheel test-aarch64 test-newest test-oldest \
	darwin bench-order bench-storage compare-lerobot bench-cores bench-mix bench-poses \
	bench-collection bench-curating bench-collecting bench-scale agree-lerobot compare-rlds \
	compare-mcap agree-rlds agree-openpi agree-gr00t agree docs test-gpu compare-training clean
.NOTPARALLEL:

build:
	@scripts/system-packages build
	$(call cmake_build,release)

install: build
	cmake --install build/release --prefix $(PREFIX)

demo: build
	@mkdir -p build/demo
	build/release/reelfeed synth --overwrite build/demo/pusht.h5
	build/release/reelfeed synth --overwrite build/demo/pusht-blosc.h5 --compression blosc
	build/release/reelfeed synth --overwrite build/demo/pusht.lance
	build/release/reelfeed synth --overwrite build/demo/pusht-lance-video --format lance_video
	build/release/reelfeed synth --overwrite build/demo/pusht-video --format video
	build/release/reelfeed synth --overwrite build/demo/pusht-long-gop --format video --gop 250
	build/release/reelfeed bench --config bench/demo.yaml

# The package, built as a user's pip builds it, in build/site.
python:
	@scripts/system-packages build test
	$(call pip_build,site,wheel)

# The same with its invariants asserted, and with the C tests.
python-checked:
	@scripts/system-packages build test
	$(call pip_build,test-site,test-wheel,--config-settings cmake.define.REELFEED_ASSERTIONS=ON \
		--config-settings cmake.define.REELFEED_TESTS=ON)

ARCH ?= $(shell uname -m)
wheel:
	@scripts/system-packages wheel
	rm -f build/dist/*.tar.gz build/dist/*_$(ARCH).whl
	$(PACKAGING_ENV)/bin/python -m build --sdist --outdir build/dist
	scripts/wheel/build $(ARCH) $(PACKAGING_ENV)

# torch's tests and the memory suite leave a core idle, so they run beside the other short ones.
test: test-c test-python
	$(MAKE) --old-file=python-checked test-torch test-memory >build/beside.log 2>&1 & \
	$(MAKE) --old-file=python-checked test-new-curl test-jax test-posix; status=$$?; \
	wait $$! || status=$$?; cat build/beside.log; exit $$status

test-c: python-checked
	$(CTEST) build/test-wheel

test-python: python-checked
	$(WITH_MINIO) $(IN_TEST_SITE) $(PYTEST)

test-new-curl: python-checked
	$(WITH_MINIO) $(IN_TEST_SITE) scripts/with-new-curl $(PYTEST) \
		$(addprefix tests/remote/test_,aws.py credentials.py http.py s3.py)

test-torch: python-checked
	$(WITH_MINIO) $(IN_TEST_SITE) scripts/with-torch -m pytest tests/torch $(PYTEST_ARGS)

# Apart from the others, since JAX does not survive their forks.
test-jax: python-checked
	$(IN_TEST_SITE) $(PYTHON_ENV)/bin/python -m pytest tests/jax $(PYTEST_ARGS)

test-memory: python-checked
	$(IN_TEST_SITE) $(PYTHON_ENV)/bin/python tests/memory/suite.py

# Without liburing or any call beyond POSIX. POSIX_TESTS= runs all of the Python tests there.
POSIX_TESTS ?= tests/storage tests/loader/test_life_cycle.py tests/remote/test_http.py \
	tests/write/test_writer.py
test-posix:
	@scripts/system-packages build test
	$(call cmake_build,posix,-DREELFEED_OS=posix -DREELFEED_TESTS=ON -DREELFEED_PYTHON=ON \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-Og $(WITH_NUMPY))
	$(CTEST) build/posix
	$(call site_of,posix)
	REELFEED_TEST_OS=posix $(WITH_MINIO) $(call in_site,posix/site) $(PYTEST) -k usual $(POSIX_TESTS)

# Says why it skips before it fetches torch for CUDA, which is gigabytes.
test-gpu:
	@if nvidia-smi --list-gpus 2>/dev/null; then $(MAKE) python && \
		$(IN_SITE) $(GPU_ENV)/bin/python -m pytest tests/gpu $(PYTEST_ARGS) && \
		$(IN_SITE) $(GPU_ENV)/bin/python bench/threads.py; \
	else echo "Skipped, since nvidia-smi finds no NVIDIA GPU here."; fi

docs: python-checked
	$(IN_TEST_SITE) $(DOCS_ENV)/bin/sphinx-build --fail-on-warning --fresh-env --quiet \
		--conf-dir docs . build/docs

check: lint asan tsan neon fuzz sweep docs

# Darwin's target names an environment, or clang 14 would match every one that it does not know.
lint:
	@scripts/system-packages build test check
	scripts/check-layers
	@clang-format --dry-run --Werror $(C_FILES)
	env=$(PYTHON_ENV) && $$env/bin/ruff check && $$env/bin/ruff format --check && $$env/bin/mypy
	cmake -S . -B build/lint -G Ninja --log-level=WARNING $(CHECKED) -DREELFEED_PYTHON=ON \
		-DREELFEED_FUZZ=ON $(WITH_NUMPY)
	@echo $(filter-out src/os/darwin/%,$(filter %.c,$(C_FILES))) | \
		xargs -n 4 -P $(JOBS) clang-tidy --quiet -p build/lint
	clang-tidy --quiet src/os/darwin/*.c -- -std=c11 -Iinclude -Isrc -D_DARWIN_C_SOURCE \
		--target=arm64-apple-macos13-gnu -nostdlibinc \
		-isystem $(DARWIN_ENV)/lib/python*/site-packages/ziglang/lib/libc/include/any-darwin-any

lint-scripts:
	env=$$(dirname $$(scripts/conda-program --own actionlint actionlint shellcheck)) && \
		PATH=$$env:$$PATH actionlint && \
		$$env/shellcheck -x .ci/run $$(grep -rl '^#!/usr/bin/env bash' scripts) scripts/wheel/recipes.sh

format:
	@clang-format -i $(C_FILES)
	env=$(PYTHON_ENV) && $$env/bin/ruff check --fix-only --quiet && $$env/bin/ruff format

asan:
	@scripts/system-packages build test check
	$(call cmake_build,asan,$(CHECKED) -DREELFEED_FUZZ=ON -DREELFEED_SANITIZE=$(ASAN))
	$(CTEST) build/asan

tsan:
	@scripts/system-packages build test check
	$(call cmake_build,tsan,$(CHECKED) -DREELFEED_CLI=OFF -DREELFEED_SANITIZE=thread)
	setarch --addr-no-randomize $(CTEST) build/tsan

neon:
	@scripts/system-packages check
	scripts/check-neon

FUZZ_SECONDS ?= 1
fuzz: asan python-checked
	$(IN_TEST_SITE) $(PYTHON_ENV)/bin/python tests/fuzz/run.py build/asan/tests $(FUZZ_SECONDS)

sweep: asan python-checked
	REELFEED_TEST_SWEEP=build/asan/tests/sweep $(IN_TEST_SITE) $(PYTEST) tests/faults

soak: python-checked
	$(WITH_MINIO) $(IN_TEST_SITE) $(PYTHON_ENV)/bin/python -m pytest --capture=no tests/soak

coverage:
	@scripts/system-packages build test
	$(call cmake_build,coverage,-DREELFEED_TESTS=ON -DREELFEED_PYTHON=ON -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS="--coverage -O1" $(WITH_NUMPY))
	find build/coverage -name '*.gcda' -delete
	$(call site_of,coverage)
	$(CTEST) build/coverage --exclude-regex installed_library
	$(WITH_MINIO) $(call in_site,coverage/site) $(PYTEST)
	$$(scripts/python-env coverage tests/requirements-coverage.txt)/bin/gcovr build/coverage \
		--filter src/ --exclude src/cli/ --gcov-ignore-parse-errors=all \
		--merge-mode-functions=merge-use-line-min --fail-under-line 90

compare: python
	@scripts/system-packages bench
	LEROBOT_PYTHON=$(LEROBOT_ENV)/bin/python $(IN_SITE) $(PEER_ENV)/bin/python bench/compare.py \
		$(COMPARE_ARGS)

compare-wheel: python python-wheel
	LEROBOT_PYTHON=$(LEROBOT_ENV)/bin/python $(IN_SITE) $(PEER_ENV)/bin/python \
		bench/compare_wheel.py build/site build/wheel-site

compare-convert: python
	$(IN_SITE) $(PEER_ENV)/bin/python bench/compare_convert.py $(COMPARE_ARGS)

compare-transforms: python
	$(IN_SITE) $(PEER_ENV)/bin/python bench/compare_transforms.py

test-distributed: python
	$(IN_SITE) $(PEER_ENV)/bin/python -m pytest tests/distributed $(PYTEST_ARGS)

test-packages: wheel
	@scripts/system-packages build test
	$(PEER_ENV)/bin/python -m pytest --noconftest -o filterwarnings= tests/packages $(PYTEST_ARGS)

# The wheel, installed in build/wheel-site.
python-wheel: wheel
	@scripts/system-packages test
	rm -rf build/wheel-site
	$(PYTHON_ENV)/bin/python -m pip install --quiet --no-deps --target build/wheel-site \
		build/dist/*_$(ARCH).whl

test-wheel: python-wheel
	$(WITH_MINIO) $(call in_site,wheel-site) $(PYTEST) -k usual -m 'not system_libraries'

test-aarch64:
	$(MAKE) wheel ARCH=aarch64
	scripts/wheel/test-emulated aarch64

test-newest test-oldest:
	@scripts/system-packages build test
	$(WITH_MINIO) scripts/test-with-libraries $(@:test-%=%) $(PYTEST_ARGS)

darwin:
	@scripts/system-packages build darwin
	scripts/check-darwin $(DARWIN_ENV)

bench-order: python
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/order.py

bench-storage: python
	@scripts/system-packages bench
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/storage.py

compare-lerobot: python
	$(IN_SITE) $(LEROBOT_ENV)/bin/python bench/compare_lerobot.py $(COMPARE_ARGS)

compare-training: python
	$(IN_SITE) $(LEROBOT_ENV)/bin/python bench/training.py $(COMPARE_ARGS)

bench-cores: python
	$(IN_SITE) $(PEER_ENV)/bin/python bench/cores.py
	$(call cmake_build,release,-DREELFEED_TESTS=ON) --target serial
	build/release/tests/serial $${REELFEED_CACHE:-~/.cache/reelfeed}/bench/pusht-160-none.h5

bench-mix: python
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/mix.py

bench-poses: python
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/poses.py

bench-collection: python
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/collection.py

bench-curating: python
	$(IN_SITE) $(LEROBOT_ENV)/bin/python bench/curating.py

bench-collecting: python
	$(IN_SITE) $(PEER_ENV)/bin/python bench/collecting.py

bench-scale: python
	$(IN_SITE) $(PYTHON_ENV)/bin/python bench/scale.py

agree-lerobot: python
	$(IN_SITE) $(LEROBOT_ENV)/bin/python -m pytest tests/agreement/test_lerobot*.py \
		$(PYTEST_ARGS)

compare-rlds: python
	$(IN_SITE) $(READERS_ENV)/bin/python bench/compare_rlds.py

compare-mcap: python
	$(IN_SITE) $(READERS_ENV)/bin/python bench/compare_mcap.py

agree-rlds: python
	$(IN_SITE) $(READERS_ENV)/bin/python -m pytest tests/agreement/test_tfds.py $(PYTEST_ARGS)

# OPENPI, DLIMP and GR00T are the folders of their sources.
# $(call with_sources,folders)
with_sources = PYTHONPATH=$(CURDIR)/build/site:$(CURDIR):$(1) JAX_PLATFORMS=cpu
agree-openpi: python
	$(call with_sources,$${OPENPI:?}/src:$$OPENPI/packages/openpi-client/src) \
		$(OPENPI_ENV)/bin/python -m pytest tests/agreement/test_openpi.py $(PYTEST_ARGS)
	$(call with_sources,$$OPENPI/src:$${DLIMP:?}) \
		$(READERS_ENV)/bin/python -m pytest tests/agreement/test_openpi_droid.py $(PYTEST_ARGS)

agree-gr00t: python
	$(call with_sources,$${GR00T:?}) \
		$(OPENPI_ENV)/bin/python -m pytest tests/agreement/test_gr00t.py $(PYTEST_ARGS)

agree: python
	$(IN_SITE) $(PEER_ENV)/bin/python -m pytest \
		$(addprefix tests/agreement/test_,compat.py transforms.py worldmodel.py) $(PYTEST_ARGS)

clean:
	rm -rf build
