# Every field of version 1 of the format.
$schema: rule-files.schema.json
version: 1
codes:
  oven_cold: retry-same-call
  oven_full: {class: retry-same-call, wait: 30s, throttle: true}
  oven_slow: {class: retry-same-call, wait: 1.5, may_have_run: true}
  oven_baking: {class: retry-same-call, in_flight: true}
  "-32001": fix-and-retry
  http_409: stop
patterns:
  - {match: ^closed, unless: soon, class: stop, code: closed}
  - {match: '^upstream said (\d+)', code: http_$1}
unflagged:
  - match: ^FAILED
tools:
  bake:
    codes: {oven_cold: stop}
    unflagged:
      - {when: {done: false}, has: code, only: [done, code]}
