# Each target sets up what it needs, and says what it installs first. See docs/development.md.
.PHONY: demo test test-bounds test-slow test-deploy bench lint

demo:
	@scripts/demo

test:
	@scripts/test $(PYTEST_ARGS)

test-bounds:
	@scripts/test-bounds $(PYTEST_ARGS)

test-slow:
	@scripts/test-slow $(PYTEST_ARGS)

test-deploy:
	@scripts/test-deploy $(PYTEST_ARGS)

bench:
	@scripts/bench $(BENCH_ARGS)

lint:
	@scripts/lint
