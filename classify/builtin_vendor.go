package classify

import "time"

// vendorCodes holds the codes of servers and of the APIs that servers pass
// through. A code that several of them use is listed once. They come from
// public documentation, source and third-party notes, and were not tested against
// those services.
var vendorCodes = []group{
	{"Sume", Rule{Class: RetrySameCall, Throttle: true, Wait: time.Second}, `wait_busy read_busy`},
	{"Sume", throttled, `queue_full provider_capacity_exceeded database_busy concurrency_limit_reached`},
	{"Sume", busy, `api_key_auth_unavailable deploy_draining replica_not_ready job_not_completed`},
	{"Sume", fix, `unknown_parameter model_not_found missing_mcp_tool_argument`},
	{"Sume", stop, `api_key_spend_limit_exceeded open_key_route_not_allowed session_not_accepted`},

	{"Stripe", busy, `lock_timeout`},
	{"Stripe", inFlight, `idempotency_key_in_use`},
	{"Stripe", fix, `parameter_missing parameter_unknown resource_missing amount_too_small`},
	{"Stripe", stop, `
		api_key_expired secret_key_required card_error card_declined expired_card balance_insufficient
		idempotency_error platform_api_key_expired testmode_charges_only`},

	{"Slack", fix, `invalid_arguments channel_not_found msg_too_long no_text not_in_channel is_archived name_taken`},
	{"Slack", stop, `
		missing_scope invalid_auth not_authed account_inactive token_expired token_revoked no_permission
		not_allowed_token_type restricted_action ekm_access_denied accesslimited enterprise_is_restricted
		deprecated_endpoint`},
	{"Slack", busy, `team_added_to_org`},
	{"Slack", crash, `fatal_error`},

	{"Notion", throttled, `service_overload`},
	{"Notion", fault, `database_connection_unavailable`},
	{"Notion", fix, `invalid_json invalid_request_url object_not_found conflict_error`},
	{"Notion", stop, `restricted_resource missing_version invalid_beta`},

	{"Google", throttled, `userRateLimitExceeded`},
	{"Google", fault, `backendError`},
	{"Google", stop, `API_KEY_INVALID BILLING_DISABLED SERVICE_DISABLED ACCESS_TOKEN_SCOPE_INSUFFICIENT`},

	{"AWS", throttled, `
		Throttling ThrottlingException ThrottledException RequestThrottled RequestThrottledException
		TooManyRequestsException ProvisionedThroughputExceededException RequestLimitExceeded
		BandwidthLimitExceeded LimitExceededException EC2ThrottledException`},
	{"AWS", busy, `PriorRequestNotComplete ModelNotReadyException`},
	{"AWS", inFlight, `TransactionInProgressException`},
	{"AWS", fault, `
		RequestTimeoutException ServiceUnavailableException InternalFailure InternalServerException
		ModelTimeoutException ModelStreamErrorException`},
	{"AWS", fix, `NoSuchKey NoSuchBucket ValidationException ConditionalCheckFailedException`},
	{"AWS", stop, `
		AccessDeniedException ExpiredToken ExpiredTokenException InvalidAccessKeyId InvalidClientTokenId
		UnrecognizedClientException SignatureDoesNotMatch InvalidSignatureException MissingAuthenticationToken
		UnauthorizedOperation UnauthorizedException AuthFailure ServiceQuotaExceededException
		IdempotentParameterMismatch IdempotentParameterMismatchException IncompleteSignature OptInRequired
		RequestExpired`},

	{"OpenAI", midway, `slow_down server_is_overloaded`},
	{"OpenAI", fault, `server_error`},
	{"OpenAI", fix, `invalid_request_error context_length_exceeded`},
	{"OpenAI", stop, `
		insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded project_spend_limit_exceeded
		organization_usage_limit_exceeded billing_hard_limit_reached billing_not_active invalid_api_key`},

	{"Anthropic", throttled, `rate_limit_error`},
	{"Anthropic", midway, `overloaded_error`},
	{"Anthropic", fault, `api_error timeout_error`},
	{"Anthropic", fix, `not_found_error request_too_large`},
	{"Anthropic", stop, `authentication_error permission_error billing_error enforced_spend_limit_reached`},

	{"Microsoft Graph", throttled, `activityLimitReached ApplicationThrottled`},
	{"Microsoft Graph", fault, `serviceNotAvailable ErrorInternalServerError`},
	{"Microsoft Graph", stop, `quotaLimitReached InvalidAuthenticationToken Authorization_RequestDenied`},
	{"Microsoft Graph", crash, `generalException`},

	// A tool may run several transactions, so one that was rolled back says
	// nothing of the rest.
	{"SQL", fault, `
		sqlstate_40001 sqlstate_40003 sqlstate_40P01 sqlstate_53300 sqlstate_55P03 sqlstate_57014 sqlstate_57P01
		sqlstate_57P03 sqlstate_08000 sqlstate_08001 sqlstate_08003 sqlstate_08006 sqlstate_08007 sqlstate_08S01`},
	{"SQL", stop, `sqlstate_28000 sqlstate_28P01 sqlstate_42501 sqlstate_53100`},
	{"SQL", crash, `sqlstate_XX000`},
	{"MySQL", fault, `ER_LOCK_DEADLOCK ER_LOCK_WAIT_TIMEOUT ER_CON_COUNT_ERROR PROTOCOL_CONNECTION_LOST`},
	// The write was made, and is not undone.
	{"MongoDB", fault, `WriteConcernFailed WriteConcernTimeout`},
	{"SQLite", fault, `SQLITE_BUSY SQLITE_LOCKED`},
	{"SQLite", stop, `SQLITE_READONLY SQLITE_FULL SQLITE_AUTH`},

	// A bulk request may be carried out on some shards and turned away by others.
	{"Elasticsearch", fault, `es_rejected_execution_exception circuit_breaking_exception cluster_block_exception`},
	{"Elasticsearch", fix, `parsing_exception illegal_argument_exception`},
	{"Elasticsearch", stop, `security_exception`},

	{"undici", fault, `UND_ERR_HEADERS_TIMEOUT UND_ERR_BODY_TIMEOUT UND_ERR_SOCKET UND_ERR_CONNECT_TIMEOUT`},
	{"Java", crash, `NullPointerException`},

	// TOOL_RUNTIME_RETRY asks the model to try again with other arguments.
	{"Arcade", throttled, `UPSTREAM_RUNTIME_RATE_LIMIT`},
	{"Arcade", fault, `
		UPSTREAM_RUNTIME_SERVER_ERROR NETWORK_TRANSPORT_RUNTIME_TIMEOUT NETWORK_TRANSPORT_RUNTIME_UNREACHABLE
		NETWORK_TRANSPORT_RUNTIME_UNMAPPED`},
	{"Arcade", fix, `
		TOOL_RUNTIME_RETRY TOOL_RUNTIME_BAD_INPUT_VALUE TOOL_RUNTIME_CONTEXT_REQUIRED UPSTREAM_RUNTIME_BAD_REQUEST`},
	{"Arcade", crash, `TOOL_RUNTIME_FATAL TOOL_RUNTIME_BAD_OUTPUT_VALUE`},
}
