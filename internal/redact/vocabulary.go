package redact

import (
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// The words of names.
var (
	// passwordEndings and secretEndings may be joined to a word, as in PGPASSWORD.
	passwordEndings = []string{"password", "passwd", "passphrase", "passcode"}
	secretEndings   = []string{"secret", "token", "apikey", "credential", "credentials", "authorization", "cookie", "sessionid", "sessid"}

	// doubtfulWords name a secret in some places, and something harmless in others.
	doubtfulWords = words.Set(`key keys auth sig signature hmac pass pw pwd pat jwt bearer creds appid appkey authkey accesskey
		secretkey privatekey psk salt session sid csrf xsrf secrets apikeys passwords authentication license`)
	// secretKeys stand before "key" in the name of a secret.
	secretKeys = words.Set(`api access secret private account signing encryption master admin license subscription
		auth app application client consumer shared service idempotency`)
	// harmlessKeys stand before "key" in the name of something else.
	harmlessKeys = words.Set(`sort partition primary foreign unique duplicate composite range hash row cache object s3 bucket
		issue project item record entity lookup group dedup index public host flag translation page next start end`)
	// harmlessTokens do the same before "token".
	harmlessTokens = words.Set(`page paging pagination next prev previous continuation cursor sync resume delta scroll
		start end progress max min total per stop eos bos pad`)
	// aboutWords end a name that says something about a secret, and does not hold it.
	aboutWords = words.Set(`name names type kind length len size count limit usage policy url uri endpoint file path dir
		env var ref arn version format method mode scheme algorithm alg at in expiry expires ttl scope scopes field
		prefix hint required enabled status error stdin prompt address fingerprint`)
	// parserWords stand before a "token" that is a piece of source text.
	parserWords = words.Set(`unexpected expected unrecognized unrecognised illegal near got found stray extraneous mismatched
		current last before after`)
)

// The words of sentences.
var (
	// verdictWords are what validators and printers say of a field. They are never
	// taken for its secret, as in "password": "too short" or token=null.
	verdictWords = words.Set(`required optional missing invalid valid empty blank expired revoked malformed expected incorrect
		wrong mismatch unknown unset absent hidden masked redacted filtered none nil null undefined true false n/a
		must should cannot can't not too least minlength maxlength characters string str integer number boolean object include omit same-origin`)
	// proseWords start a remark after a colon, as in "password: please try again".
	proseWords = words.Set(`a an the this that these it its you your we no yes ok
		is are was were has have does do did can could couldn't may will would isn't doesn't
		at in on of for from to with without and or but if only very less more most one any all either
		please check use see try enter provide set pass add get run ensure make need needs requires contains expects
		min max minimum maximum length size short long weak bad illegal
		unable unavailable mandatory insufficient inactive forbidden timeout error failure
		field flag option argument parameter value input text int bool array type format
		token tokens key keys secret password passwords credentials auth authentication authorization bearer basic oauth
		scheme header prefix access permission account user information usage plan signature request response eof`)
	// clauseWords follow a word that is being talked about, as in "swordfish was refused".
	clauseWords = words.Set(`is was has does did for and in on at to from with`)
	// idWords stand before a value that identifies something and grants nothing.
	idWords = words.Set(`id ids uuid guid identifier ref reference sha sha1 sha256 sha384 sha512 md5 hash digest checksum etag
		integrity fingerprint commit revision version cursor after before marker offset request req trace span correlation
		job task run order invoice customer charge payment transaction tx address file folder document doc spreadsheet sheet
		drive page block database table record row item object resource node message thread event calendar channel
		user account project workspace team organization org repository repo playlist video image asset upload
		found exist exists parent parents name`)
	// lookupWords stand before the kind of a thing that was looked for, as in "no such plan".
	lookupWords = words.Set(`such unknown find no`)
)

// window bounds what is read around a name or a value, which keeps masking linear.
const window = 128

// wordsBefore returns up to n words that lead up to a place on its line. Numbers are
// no words.
func wordsBefore(text string, place, n int) []string {
	lead := text[max(0, place-16*n):place]
	found := words.Split(lead[strings.LastIndexByte(lead, '\n')+1:])
	found = slices.DeleteFunc(found, func(word string) bool { return strings.Trim(word, "0123456789") == "" })
	return found[max(0, len(found)-n):]
}

// fromEnd returns the word n places before the last, or "".
func fromEnd(words []string, n int) string {
	if n >= len(words) {
		return ""
	}
	return words[len(words)-1-n]
}

// ahead returns the window of text that starts at a place.
func ahead(text string, place int) string {
	return text[place:min(len(text), place+window)]
}
