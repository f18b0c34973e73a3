mcpServers:
  shop:
    url: https://shop.example.com/mcp
    mcpretry:
      fallback: spare
      rules:
        codes: {over_limit: stop}
      retry: {max_attempts: 3}
      attempt_timeout: "off"
      all_tools: {paid: true, job: adcp}
      tools:
        get: {idempotent: false, idle_timeout: "off", attempt_timeout: 1s}
        pay:
          takes_key: true
          key_argument: token
          retry: {max_attempts: 9}
          job: {status_tool: status, based_on: sume}
        render:
          job:
            id: job.id
            status_tool: poll
            result_tool: fetch
            cancel_tool: stop
            id_argument: id
            numeric_id: true
            carry: [account]
            status_arguments: {depth: 2}
            state: state
            succeeded: done
            failed: [failed, expired]
            canceled: [stopped]
            blocked: [held]
            result: out
            error: error
            message: note
            percent: percent
            poll_after: after
            poll_interval: 2s
  spare:
    command: shop-server
mcpretry:
  rules: [unflagged]
  retry: {max_attempts: 7, initial_wait: 500ms, max_wait: 1m, max_elapsed: 10 minutes}
  attempt_timeout: 5s
  idle_timeout: 30s
  dial_timeout: 1m30s
  max_in_flight: 4
  retry_budget: 50
  disable_pacing: true
  ignore_annotations: true
  for_model: true
  hide_key: true
  max_repeats: -1
  hold_until_released: true
  audit: true
  inherit_env: false
  tools:
    get: {read_only: true}
  journal: {sqlite: journal.db, replay_window: 2d}
