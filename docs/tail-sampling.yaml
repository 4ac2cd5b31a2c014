# Jaeger v2 for a cluster: of all the traces that its tracers send, it stores the slow ones.
# Run it as "jaeger --config tail-sampling.yaml"; hosts.md explains.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:JAEGER_HOST:-127.0.0.1}:${env:JAEGER_GRPC_PORT:-4317}"}
      http: {endpoint: "${env:JAEGER_HOST:-127.0.0.1}:${env:JAEGER_HTTP_PORT:-4318}"}
processors:
  tail_sampling:
    # From a trace's first span to the decision. Each host sends its part when that part ends, so
    # this must outlast the slowest request that you want whole.
    decision_wait: ${env:DECISION_WAIT:-30s}
    # Traces held meanwhile: at least their rate times decision_wait.
    num_traces: 200000
    # Spans that come after the decision follow it.
    decision_cache: {sampled_cache_size: 100000}
    policies:
      - name: slow
        type: latency
        latency:
          threshold_ms: ${env:SLOW_MS:-100}
      - name: hung
        type: boolean_attribute
        boolean_attribute: {key: waitspan.unfinished, value: true}
exporters:
  jaeger_storage_exporter: {trace_storage: memory}
extensions:
  jaeger_storage:
    backends:
      memory: {memory: {max_traces: 100000}}
  jaeger_query:
    storage: {traces: memory}
    enable_tracing: false
    http: {endpoint: "127.0.0.1:${env:JAEGER_QUERY_PORT:-16686}"}
    grpc: {endpoint: "127.0.0.1:${env:JAEGER_QUERY_GRPC_PORT:-16685}"}
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [tail_sampling]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics: {level: none}
