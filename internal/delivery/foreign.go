package delivery

// A session that reads its own replies, without go-sdk, returns these errors so that
// [Attempt.Read] knows what they mean.
var (
	// ErrBadResponse is a reply that cannot be read.
	ErrBadResponse = errBadResponse
	// ErrReplyTooLarge is a reply that is over the session's limit.
	ErrReplyTooLarge = errReplyTooLarge
)
