package classify

import (
	"slices"
	"strings"
	"sync"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// The rules that built-in codes share.
var (
	busy      = Rule{Class: RetrySameCall}                   // refused, for a reason about this one call
	throttled = Rule{Class: RetrySameCall, Throttle: true}   // refused, for lack of capacity
	inFlight  = Rule{Class: RetrySameCall, InFlight: true}   // an earlier send is still running
	fault     = Rule{Class: RetrySameCall, MayHaveRun: true} // may pass, but may have run
	fix       = Rule{Class: FixAndRetry}
	stop      = Rule{Class: Stop}
	crash     = Rule{Class: Stop, MayHaveRun: true}

	// midway is for codes that say that capacity ran out, but that are also sent
	// after work has begun: by gRPC for a reply that is too large, by a model's
	// vendor in the middle of a stream. Only a status or a wait beside one shows
	// that it is a refusal.
	midway = Rule{Class: RetrySameCall, Throttle: true, MayHaveRun: true}
)

// A group gives one rule to codes separated by white space.
type group struct {
	source string
	rule   Rule
	codes  string
}

// commonCodes holds the codes that belong to no one vendor. To add a code, add
// it to a line here or in builtin_vendor.go.
var commonCodes = []group{
	{"mcpretry", crash, codeToolCrashed + " " + codeEmptyResponse + " " + codeBadResponse + " unknown_task_state"},
	{"mcpretry", fix, codeInputRequired},
	// This is either a mistake in the arguments or a crash, and nothing tells which.
	{"mcpretry", Rule{Class: FixAndRetry, MayHaveRun: true}, codeMaskedError},
	{"mcpretry", throttled, codeLoadShedding},
	{"mcpretry", fault, codeUnknownOutcome},

	// Package once answers with these.
	{"mcpretry", crash, `idempotency_outcome_unknown`},
	{"mcpretry", stop, `idempotency_key_unknown`},
	{"mcpretry", busy, `idempotency_store_unavailable`},
	{"mcpretry", fix, `call_not_run`},

	{"common", throttled, `
		rate_limit rate_limit_exceeded rate_limit_reached rate_limit_hit too_many_requests throttled
		busy server_busy service_busy overloaded server_overloaded service_overloaded at_capacity over_capacity
		backoff_required backpressure concurrency_limit_exceeded too_many_concurrent_requests
		upstream_rate_limited`},
	{"common", busy, `resource_busy`},
	{"common", inFlight, `
		idempotency_in_progress idempotency_key_in_flight idempotency_key_in_progress idempotency_key_locked
		idempotency_key_processing idempotency_key_pending idempotency_request_in_progress idempotency_request_in_flight
		idempotency_in_use idempotency_locked idempotent_request_in_progress idempotent_request_in_flight
		concurrent_idempotent_requests request_in_progress request_in_flight request_already_in_progress
		duplicate_request_in_progress`},
	{"common", fault, `
		transient transient_error retryable_transient_error temporary_error temporary_failure
		temporarily_unavailable server_unavailable upstream_unavailable backend_unavailable
		timeout timed_out request_timeout gateway_timeout upstream_timeout connection_timeout
		bad_gateway internal_server_error network_error connection_error connection_reset connection_failed`},
	{"common", fix, `
		validation validation_failed bad_request bad_input unprocessable_entity
		invalid_input invalid_params missing_parameter missing_argument unknown_argument unknown_field
		tool_not_found unknown_tool resource_not_found already_exists precondition_failed version_conflict
		payload_too_large`},
	{"common", stop, `
		auth authentication authorization auth_error auth_failed auth_expired authentication_failed
		authentication_required authorization_failed authorization_error insufficient_authorization
		unauthorized unauthorised not_authorized not_authenticated login_required reauth_required consent_required
		forbidden permission access_denied insufficient_permission insufficient_permissions insufficient_privileges
		billing payment_required payment_failed insufficient_funds insufficient_credit insufficient_credits
		insufficient_balance out_of_credits credits_exhausted subscription_required subscription_expired
		upgrade_required plan_limit_exceeded plan_limit_reached quota_exceeded quota_exhausted usage_limit_exceeded
		daily_limit_exceeded monthly_limit_exceeded daily_quota_exceeded monthly_quota_exceeded
		account_disabled account_locked tool_disabled feature_disabled policy_blocked policy_denied governance
		missing_dependency not_implemented method_not_found misconfigured config_error
		idempotency_key_reused idempotency_key_conflict idempotency_key_mismatch`},
	{"common", crash, `internal_error unexpected_error unhandled_exception panic canceled ` + codeInvalidOutput},

	{"JSON-RPC", fix, `-32602`},
	{"JSON-RPC", stop, `-32700 -32600 -32601`},
	{"JSON-RPC", crash, `-32603`},
	{"MCP", fix, `-32002`},
	{"MCP", stop, `-32020 -32021 -32022 -32042`},
	{"AdCP transport", throttled, `-32029`},
	{"AdCP transport", fault, `-32027`},
	{"AdCP transport", stop, `-32028`},

	{"HTTP", throttled, `http_429`},
	{"HTTP", fault, `http_408 http_500 http_502 http_503 http_504 http_529`},
	{"HTTP", fix, `http_400 http_404 http_409 http_413 http_422`},
	{"HTTP", stop, `http_401 http_402 http_403 http_405 http_407 http_451 http_501 http_505`},
	// A gateway or Google says so of a request that was cancelled while it ran.
	{"HTTP", crash, `http_499`},

	{"gRPC", midway, `RESOURCE_EXHAUSTED`},
	{"gRPC", fault, `UNAVAILABLE DEADLINE_EXCEEDED`},
	{"gRPC", fix, `INVALID_ARGUMENT OUT_OF_RANGE NOT_FOUND FAILED_PRECONDITION ABORTED`},
	{"gRPC", stop, `UNAUTHENTICATED UNIMPLEMENTED`},
	{"gRPC", crash, `INTERNAL DATA_LOSS CANCELLED ` + wording.GRPCUnknown},

	// A tool makes many system calls, so one that failed says nothing of the rest.
	{"errno", fault, `
		EAGAIN EBUSY EMFILE ETIMEDOUT ECONNRESET ECONNREFUSED ECONNABORTED EPIPE
		EHOSTUNREACH ENETUNREACH ENETDOWN ENETRESET EHOSTDOWN ESOCKETTIMEDOUT EAI_AGAIN`},
	{"errno", fix, `ENOENT EEXIST EISDIR ENOTDIR ENOTEMPTY EINVAL ENAMETOOLONG ELOOP EFBIG EXDEV`},
	{"errno", stop, `EACCES EPERM EROFS ENOSPC EDQUOT`},

	{"OAuth", stop, `
		invalid_token insufficient_scope invalid_grant invalid_client invalid_scope unauthorized_client
		insufficient_user_authentication`},
}

// generalCodes name a whole category, so a specific code beside one outranks it.
const generalCodes = `
	rate_limited rate_limit rate_limit_error rate_limit_exceeded too_many_requests RESOURCE_EXHAUSTED RequestLimitExceeded
	transient transient_error api_error UNAVAILABLE service_unavailable internal_server_error server_error
	invalid_request invalid_request_error INVALID_ARGUMENT FAILED_PRECONDITION bad_request validation not_found CONFLICT
	internal_error INTERNAL grpc_unknown -32603 card_error idempotency_error auth permission billing governance`

// codeFamilies covers codes that have no rule of their own. A star stands for
// any start or end, and the first match wins. Only HTTP's own class of server
// errors leads to a resend, since a name is too weak a ground for one.
var codeFamilies = []group{
	{"family", stop, `
		*_unauthorized *_unauthenticated *_forbidden *_access_denied *_permission_denied *_not_authorized
		*_auth_error *_auth_failed *_auth_required *_authentication_failed *_authentication_error
		*_api_key *_api_token *_access_token *_auth_token *_credentials *_scope *_scopes
		api_key_* credentials_* access_token_* *_token_expired *_token_revoked token_invalid*
		*_payment_required *_insufficient_funds *_insufficient_credits *_spend_limit_exceeded *_spend_limit_reached
		*_spending_limit_exceeded *_not_configured *_not_connected`},
	{"family", fix, `
		*_not_found *_not_found_error *_not_found_exception *_already_exists *_too_long *_too_large
		*_validation_error *_validation_failed *_invalid invalid_* missing_* malformed_* no_such_*`},
	{"HTTP", fix, `http_4*`},
	{"HTTP", fault, `http_5*`},
}

// builtin returns the built-in rules by tableKey.
var builtin = sync.OnceValue(func() map[string]entry {
	rules := map[string]entry{}
	for _, e := range entriesOf(commonCodes, adcpCodes, vendorCodes) {
		rules[tableKey(e.name)] = e
	}
	for code := range strings.FieldsSeq(generalCodes) {
		e := rules[tableKey(code)]
		e.general = true
		rules[tableKey(code)] = e
	}
	return rules
})

var families = sync.OnceValue(func() []entry { return entriesOf(codeFamilies) })

func entriesOf(lists ...[]group) []entry {
	var entries []entry
	for _, g := range slices.Concat(lists...) {
		for code := range strings.FieldsSeq(g.codes) {
			e := entry{Rule: g.rule, name: code, source: g.source, midway: g.rule == midway}
			e.family, e.stem = strings.Contains(code, "*"), fold(code)
			entries = append(entries, e)
		}
	}
	return entries
}
