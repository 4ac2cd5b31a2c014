# make jaeger   run Jaeger v2 on 127.0.0.1 until Ctrl-C

.PHONY: jaeger setup-jaeger

jaeger:
	@jaeger=$$(tests/lab/find-jaeger $(CACHE)) && \
	echo "Export with --otlp http://127.0.0.1:4318 and query http://127.0.0.1:16686" && \
	exec "$$jaeger" --config tests/lab/jaeger.yaml

# Built ahead of the tests, whose time limit is too short. Without it they skip, or fail in CI.
setup: setup-jaeger
setup-jaeger: setup-packages
	@tests/lab/find-jaeger $(CACHE) >/dev/null || [ -z "$$CI" ]
