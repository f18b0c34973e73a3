# The preset "unflagged": error envelopes from servers that never set isError.
#
# A tool may also return an error as data, such as the status of a failed job.
# So the loose shapes list the only keys that may be present, and none is an id.
version: 1
unflagged:
  # Notion
  - when: {object: error}
    has: [status, code]

  # Slack
  - when: {ok: false}
    has: error
    only: &envelope [
      ok, success, status, type, error, errors, code, error_code, errorCode, error_type, message, detail, details,
      hint, suggestion, status_code, statusCode, retryable, retry_after, retry_after_ms, retry_after_seconds,
      retryAfter, retryAfterMs, request_id, requestId, trace_id, timestamp, meta, warning, warnings,
      response_metadata, needed, provided]

  - {when: {success: false}, has: error, only: *envelope}
  - {when: {success: false}, has: errors, only: *envelope}
  - {when: {success: false}, has: code, only: *envelope}
  - {when: {success: false}, has: error_code, only: *envelope}
  - {when: {status: failed}, has: error.code, only: *envelope}
  - {when: {status: error}, has: error, only: *envelope}
  - {when: {status: error}, has: code, only: *envelope}
  - {when: {status: error}, has: error_code, only: *envelope}

  # Anthropic
  - {when: {type: error}, has: error.type, only: *envelope}

  # Stripe, OpenAI, Google and many more: an error object and nothing else.
  - {has: [error.code, error.message], only: [error, request_id]}
  - {has: [error.type, error.message], only: [error, request_id]}

  - {has: [error, message], only: [error, message]}

  # The AWS API server
  - has: [response.error, response.error_code]

  # An error string and nothing else. A number under that key is a measurement.
  - {has: error, only: error, match: '^\s*\{\s*"error"\s*:\s*"'}

  # What a server returns when it catches an exception: one line that starts
  # with "Error" and names a known code. Only indented lines may follow.
  - match: '^Error\b[^:\n]{0,80}: [^\n]*(\n[ \t][^\n]*)*\s*$'
    known_code: true
