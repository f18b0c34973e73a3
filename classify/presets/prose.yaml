# The preset "prose": well-known sentences, for failures that carry no code.
#
# The first match wins, so the order is: what must stop, what names an argument,
# and only then what may be resent. A message often quotes the caller's input,
# so a pattern that can cause a resend is anchored, and cannot cross a quote.
version: 1
patterns:
  # The server broke its own contract, after the tool had run.
  - match: '(?i)^(output validation error|invalid tools/call result|validating tool output|(invalid )?structured content (does not match|for tool))|^tool \S+ has an output schema but'
    code: invalid_output

  # Frameworks' words for a bad call. What follows them is the caller's input.
  - match: '(?i)^(not found: )?(unknown tool\b|no such tool\b|(tool|method):? \S+ (was |is )?not found|tool not found)'
    code: tool_not_found
  - match: '(?i)^(not found: )?(unknown (resource|prompt)\b|(resource|prompt):? (\S+ )?not found)'
    code: not_found
  - match: '(?i)^(internal error: )?(input validation error|invalid (arguments?|param(eter)?s?|input)\b|validating .arguments.|\d+ validation errors? for (call\[|\w+Arguments)|missing (required )?(argument|param|field|propert))'
    code: invalid_params

  # Money and quota, which often come with a 429.
  - match: '\b(insufficient_quota|credit_balance_exhausted|billing_hard_limit_reached|enforced_spend_limit_reached|\w+_(?:spend|usage)_limit_exceeded|insufficient_(?:funds|credits|scope)|QUOTA_EXHAUSTED)\b'
    code: $1
  - match: '(?i)\b(exceeded your (current |monthly |daily )?quota|(daily|monthly) (\w+ ){0,2}(quota|limit|cap)\b|(quota|limit)\b.{0,80}\bper[ -]?(day|month)\b|(spend|spending|usage) (limit|cap) (has been |was |is )?(reached|exceeded))'
    code: quota_exceeded
  - match: '(?i)\b(credit balance is too low|(insufficient|not enough|out of) (\w+ )?(credits?|funds|balance)|payment (is )?required|(subscription|trial|plan) (has |is )?(expired|ended)|billing (is )?(not enabled|disabled)|upgrade your plan)\b'
    code: payment_required

  # A code in an SDK's fixed sentence: boto3, gRPC for Go and Node, Slack, and a
  # label before brackets.
  - match: '^(?:[\w .-]{1,60}: )?An error occurred \(([\w.]+)\) when calling'
    # These words show that what follows, or precedes, is the caller's input, or
    # that part of the work was done.
    unless: &echo '(?i)^([\w .-]{1,60}: ){0,2}(\w+ ){0,3}(unknown ([^e]|e[^rx])|invalid|unsupported|unrecogni[sz]ed|duplicate|no \w|not found|already|(could not|cannot|failed to) (find|parse|match))[\w .-]*: |^[^:\n]*(\. |\d+ of \d+| taken| exists)[^:\n]*: |^[^{\n]*( is not (a |an )?(valid|known)| must (be|not)| in (the |a |one )?batch)'
    code: $1
  - match: '^(?:[\w .-]{1,60}: ){0,3}rpc error: code = (\w+) desc'
    unless: *echo
    code: $1
  - match: '^\d{1,2} ([A-Z_]{4,}): '
    unless: *echo
    code: $1
  - match: '^(?:[\w .-]{1,60}: )?An API error occurred: (\w+)$'
    unless: *echo
    code: $1
  - match: '^[\w-]+ error \[(\w+)\]'
    unless: *echo
    code: $1

  # Rate limits. GitHub and GitLab send theirs as a 403, so they precede statuses.
  - match: '(?i)^([\w .-]{1,60}: ){0,3}((GET|POST|PUT|PATCH|DELETE) \S+: )?(\d{3}:? )?((the|your|api|user|global|primary|secondary|github|gitlab|slack|upstream|request) ){0,4}(rate[ -]?limit (has been |was |is )?(exceeded|reached|hit)|rate[ -]?limited|too many (concurrent )?requests|rate exceeded|(request (was )?)?throttled)\b'
    unless: *echo
    code: rate_limited
  - match: '(?i)^([\w .-]{1,60}: ){0,3}((GET|POST|PUT|PATCH|DELETE) \S+: )?(\d{3}:? )?(you|this client|the client|client)(''ve|''re| have| has| are| is)? ((exceeded|hit|reached|over) (a|the|your|its) (\w+ )?rate[ -]?limit|(been|being) (rate[ -]?limited|throttled))\b'
    unless: *echo
    code: rate_limited
  - match: '(?i)^\w+ API rate[ -]?limit (exceeded|reached)\b'
    unless: *echo
    code: rate_limited

  # An upstream status, as SDKs and servers word it.
  - match: '^\*\*[\w ]+\*\*\s+There was an HTTP ([45]\d\d) '
    unless: *echo
    code: http_$1
  - match: '(?i)^(?:[\w .-]{1,60}: ){0,3}(?:[\w.-]+ ){0,3}(?:API error|API request failed|HTTP(?: error| status)?|error code|status(?: code)?|(?:failed|responded) with(?: HTTP)?(?: status)?(?: code)?|(?:upstream|api|server) (?:returned|answered))[:!]? ?(?:status: )?[(\[]?([45]\d\d)(?:$|[\s:,)\]]|\.(?:\s|$))'
    unless: *echo
    code: http_$1
  - match: '^(?:[\w .-]{1,60}: ){0,3}(?:GET|POST|PUT|PATCH|DELETE) \S+: ([45]\d\d)\b'
    unless: *echo
    code: http_$1
  - match: '^(?:[\w .-]{1,60}: ){0,3}(?:(?:Client|Server) error .)?([45]\d\d):? (?:Bad |Unauthorized|Forbidden|Not Found|Conflict|Unprocessable|Too Many|Internal Server|Service Unavailable|Gateway Time|Client Error|Server Error)'
    unless: *echo
    code: http_$1

  # Credentials, permissions and set-up.
  - match: '(?i)^\W*([\w .-]{1,60}: ){0,3}(permission denied|access (is )?denied|forbidden|insufficient (permissions?|privileges|scopes?)|resource not accessible by|you (do not|don''t) have (permission|access)|(you are )?not (authorized|allowed to access))\b'
    code: permission_denied
  - match: '(?i)^\W*([\w .-]{1,60}: ){0,3}(unauthori[sz]ed|not (authenticated|logged in)|bad credentials|auth(entication|orization)? (has |is )?(failed|required|expired|error))\b'
    code: unauthorized
  - match: '(?i)\b((invalid|incorrect|missing|expired|revoked|no) (api[ _-]?(key|token)|access token|auth(entication)? (token|credentials)|credentials)|(api[ _-]?(key|token)|access token|credentials) (is |are |has |have |was )?(invalid|expired|revoked|missing|not set|not configured))\b|^token (has |is )?(expired|revoked)'
    code: unauthorized
  - match: '(?i)^\W*(server )?configuration error\b'
    code: configuration_error

  # Faults. The call may have run.
  - match: '(?i)^([\w .-]{1,60}: ){0,3}((the |upstream )?(request|operation|connection|call|read|query|gateway|tool execution|tool call) )?(timed out( after| while| waiting|[.:,]|$)|timeout( of \d+ ?ms)? (exceeded|expired|after)\b)|^(request|gateway|connection) time-?out($|[.:] ?[^mse])|^timeout\.?$'
    unless: *echo
    code: timeout
  - match: '(?i)^([\w .-]{1,60}: ){0,3}((Get|Post|Put|Patch|Delete) "[^"\s]+": )?((dial|read|write) tcp \S+: )?(\w+: )?(context deadline exceeded|i/o timeout)\b'
    unless: *echo
    code: timeout
  - match: '(?i)^([\w .-]{1,60}: ){0,3}((Get|Post|Put|Patch|Delete) "[^"\s]+": )?((dial|read|write) tcp \S+: )?(\w+: )?(\[Errno \d+\] )?(fetch failed|socket hang up|network error|connection (was )?(refused|reset|closed|aborted|error)|other side closed|all connection attempts failed|server disconnected|(connect|read|write) E(CONNRESET|CONNREFUSED|TIMEDOUT|PIPE)|getaddrinfo EAI_AGAIN)\b'
    unless: *echo
    code: network_error
  - match: '(?s)^\*\*Error\*\*\s+It looks like there was a problem communicating with .*\nUnable to connect to '
    unless: *echo
    code: network_error
  - match: '(?i)^([\w .-]{1,60}: ){0,3}(the )?((upstream |backend )?(service|server|upstream|backend|api) (is )?(temporarily |currently )?unavailable|temporarily unavailable|bad gateway)\b'
    unless: *echo
    code: service_unavailable
  - match: '(?i)^([\w .-]{1,60}: ){0,3}(the )?((service|server|model|api) (is )?(currently |temporarily |too )?(overloaded|busy|at capacity)\b|overloaded\.?$)'
    unless: *echo
    code: overloaded

  # A bad call that a server reported as its own internal error.
  - match: '(?i)^(invalid request: |bad request\b|validation (error|failed)\b)'
    code: invalid_request
  - match: '(?i)^((\w+ ){0,2}not found($|[:.])|\[Errno 2\] |no such file)'
    code: not_found
