package ledger

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/idempotency"
)

func writeOf(t testing.TB, arguments string) *Write {
	t.Helper()
	frozen, err := idempotency.Freeze(json.RawMessage(arguments))
	if err != nil {
		t.Fatal(err)
	}
	return &Write{Run: "run", Arguments: frozen}
}

// wantRewording compares two calls both ways, the first as it comes back from a journal.
func wantRewording(t *testing.T, pair [2]string, want bool) {
	t.Helper()
	for first := range pair {
		text := notes{Shape: shapeOf(writeOf(t, pair[first])).within(maxShapeSize)}.String()
		if len(text) > 10_000 {
			t.Errorf("%.100s leaves %d bytes of notes", pair[first], len(text))
		}
		stored := New(nil).notesOf(idempotency.Entry{Notes: text}).Shape
		if got := !stored.differs(shapeOf(writeOf(t, pair[1-first]))); got != want {
			t.Errorf("%.200s rewords %.200s: %v; want %v", pair[1-first], pair[first], got, want)
		}
	}
}

func TestRewordings(t *testing.T) {
	for _, pair := range [][2]string{
		{`{"to":"ana@example.com","subject":"Hello","body":"See you soon"}`, `{"to":["Ana@Example.com"],"subject":"Hello","body":"See you soon"}`},
		{`{"charge":"ch_3Nx","amount":1200,"reason":"customer asked for it"}`, `{"charge":"ch_3Nx","amount":"1200","reason":"requested by the customer"}`},
		{`{"amount":25,"currency":"usd","payee":"acct_9"}`, `{"amount":25.00,"currency":"USD","payee":"acct_9"}`},
		{`{"amount":"1,250.00","to":"DE89 3704 0044 0532 0130 00","memo":"Rent"}`, `{"amount":1250,"to":"DE89370400440532013000","memo":"Monthly rent"}`},
		{`{"to":"+1 (415) 555-0132","body":"Your table is ready"}`, `{"to":"+14155550132","body":"Your table is now ready!"}`},
		{`{"summary":"Team sync","start":{"dateTime":"2026-03-04T10:00:00Z"},"attendees":[{"email":"a@x.io"},{"email":"b@x.io"}]}`, `{"summary":"Weekly team sync","start":{"dateTime":"2026-03-04T11:00:00+01:00"},"attendees":[{"email":"b@x.io"},{"email":"a@x.io"}]}`},
		{`{"parent":{"page_id":"59833787"},"children":[{"paragraph":{"rich_text":[{"text":{"content":"Notes from the kickoff meeting"}}]}}]}`, `{"parent":{"page_id":"59833787"},"children":[{"paragraph":{"rich_text":[{"text":{"content":"Kickoff meeting notes"}}]}}]}`},
		{`{"chat_id":99120,"text":"会议改到明天下午，请准时参加。"}`, `{"chat_id":99120,"text":"请注意，会议已改到明天下午。"}`},
		{`{"kanal":"C77","nachricht":"Die Lieferung ist heute angekommen."}`, `{"kanal":"C77","nachricht":"Heute ist die Lieferung eingetroffen."}`},
		{`{"user_id":"U1","text":"Заказ отправлен, ожидайте доставку."}`, `{"user_id":"U1","text":"Ваш заказ уже в пути."}`},
		{`{"issueKey":"OPS-412","comment":"Fixed in the latest release."}`, `{"issueKey":"OPS-412","comment":"This has been fixed; see the latest release.","visibility":null}`},
		{`{"items":[{"sku":"A-1","qty":2}],"customer":"cus_1","gift":true}`, `{"items":[{"sku":"A-1","qty":"2"}],"customer":"cus_1","gift":"true","note":"Leave at the door"}`},
		{`{"content":"Buy milk","due_date":"2026-05-01"}`, `{"content":"Get some milk","due_date":"2026-05-01T00:00:00Z"}`},
		{`{"idList":"5f2a","name":"Prepare the quarterly report","desc":""}`, `{"idList":"5f2a","name":"Write the quarterly report"}`},
		{`{"to":"bo@x.io","body":"Your order 48213 has shipped."}`, `{"to":"bo@x.io","body":"Good news: order #48213 is on its way."}`},
		{`{"to":"bo@x.io","body":"The meeting is at 3pm tomorrow."}`, `{"to":"bo@x.io","body":"Reminder: we meet tomorrow at 3 PM."}`},
		{`{"sql":"INSERT INTO users (name) VALUES ('Ann')"}`, `{"sql":"insert into users (name) values ('Ann');"}`},
		{`{"url":"https://example.com/hook","events":["push","release"]}`, `{"url":"https://example.com/hook/","events":["release","push"],"active":true}`},
		{`{"symbol":"AAPL","side":"buy","qty":10}`, `{"symbol":"aapl","side":"BUY","qty":10.0,"time_in_force":"day"}`},
		{`{"channel":"#general","text":"Lunch is here"}`, `{"channel":"general","text":"Lunch has arrived"}`},
		{`{"pull_number":17,"event":"APPROVE","body":"LGTM"}`, `{"pull_number":17,"event":"APPROVE","body":"Looks good to me."}`},
		{`{"to":"a@x.io, b@x.io","subject":"Plan","body":"The plan is below."}`, `{"to":["a@x.io","b@x.io"],"subject":"Plan","body":"Please find the plan below."}`},
		{`{"task_name":"Update the onboarding docs","list":"L1"}`, `{"task_name":"Revise onboarding docs","list":"L1"}`},
		{`{"name":"Update Onboarding Docs"}`, `{"name":"Update the Onboarding Docs"}`},
		{`{"room":"R2","time":"15:00"}`, `{"room":"R2","time":"3:00 PM"}`},
		{`{"service":"api","version":"1.4.2"}`, `{"service":"api","version":"v1.4.2"}`},
		{`{"args":["commit","-m","fix the login bug"]}`, `{"args":["commit","-m","mend a bug in login"]}`},
		{`{"to":"a@x.io","body":"Hi","cc":"b@x.io"}`, `{"to":"a@x.io","body":"Hi","format":"text"}`},
		{`{"to":"a@x.io; b@x.io","price":"€12.50","reply":"Thanks!"}`, `{"to":["a@x.io","b@x.io"],"price":12.5,"reply":"Thank you"}`},
		{`{"invoice":"I1","note_to_recipient":"Many thanks"}`, `{"invoice":"I1","note_to_recipient":"Thank you"}`},
		{`{"query":"What are the main trends in solar power?"}`, `{"query":"Research the main trends in solar power."}`},
		{`{"to":"a@x.io","body":"Invoice INV-1042 is overdue."}`, `{"to":"a@x.io","body":"Your invoice #1042 is overdue."}`},
		{`{"text":"Please review #482"}`, `{"text":"Please review https://git.example/app/pull/482"}`},
		{`{"note":"The budget is $50,000."}`, `{"note":"They have $50k."}`},
		{`{"note":"Call 415-555-0123."}`, `{"note":"Ring her on 4155550123."}`},
		{`{"note":"Call 415-555-0123."}`, `{"note":"Call (415) 555-0123."}`},
		{`{"charge":"c1","reason":"requested_by_customer"}`, `{"charge":"c1","reason":"customer_request"}`},
		{`{"title":"Fix it","assignees":["ann"]}`, `{"title":"Fix it","labels":["p1"]}`},
		{`{"payee":"Coca-Cola Inc."}`, `{"payee":"Coca Cola Inc."}`},
		{`{"body":"We refunded order 88213."}`, `{"body":"We have refunded your $40."}`},
		{`{"title":"Pay rent","due":"2026-03-05"}`, `{"title":"Pay rent","due":"March 5, 2026"}`},
		{`{"to":"a@x.io","body":"Hi","cc":"b@x.io"}`, `{"to":"a@x.io","body":"Hi","reply_to":"me@x.io"}`},
	} {
		wantRewording(t, pair, true)
	}
}

func TestDifferentCalls(t *testing.T) {
	for _, pair := range [][2]string{
		{`{"to":["ana@example.com"],"body":"Hello there"}`, `{"to":["ana@example.com","bob@example.com"],"body":"Hello there"}`},
		{`{"amount":"12.50","to":"acct_1"}`, `{"amount":"1250","to":"acct_1"}`},
		{`{"amount":-5,"account":"a1"}`, `{"amount":5,"account":"a1"}`},
		{`{"amount":25,"currency":"usd"}`, `{"amount":25,"currency":"eur"}`},
		{`{"path":"/srv/My Documents/old report.txt"}`, `{"path":"/srv/My Documents/new report.txt"}`},
		{`{"source":"a.txt","destination":"b.txt"}`, `{"source":"b.txt","destination":"a.txt"}`},
		{`{"name":"Maria Lopez","company":"Acme"}`, `{"name":"Peter Novak","company":"Acme"}`},
		{`{"shipping":{"line1":"Rue de la Paix","city":"Paris"}}`, `{"shipping":{"line1":"Avenue de la Gare","city":"Paris"}}`},
		{`{"query":"drop table staging_users"}`, `{"query":"drop table staging_orders"}`},
		{`{"command":"git push origin main"}`, `{"command":"npm run build"}`},
		{`{"title":"Dentist","when":"next Monday at noon"}`, `{"title":"Dentist","when":"next Friday at noon"}`},
		{`{"flag":"new-checkout","enabled":true}`, `{"flag":"new-checkout","enabled":false}`},
		{`{"items":[{"sku":"A","qty":1},{"sku":"B","qty":2}]}`, `{"items":[{"sku":"A","qty":2},{"sku":"B","qty":1}]}`},
		{`{"id":9007199254740993}`, `{"id":9007199254740992}`},
		{`{"to":"bo@x.io","body":"Your order 48213 has shipped."}`, `{"to":"bo@x.io","body":"Your order 48977 has shipped."}`},
		{`{"text":"Please pay $40 to Sam"}`, `{"text":"Please pay $400 to Sam"}`},
		{`{"收件人":"张伟","内容":"明天开会"}`, `{"收件人":"李娜","内容":"明天开会"}`},
		{`{"empfaenger":"Hans Müller","betrag":20}`, `{"empfaenger":"Greta Schmidt","betrag":20}`},
		{`{"user_id":"U1","text":"Welcome to the team"}`, `{"channel_id":"C5","text":"Welcome to the team"}`},
		{`{"issue":"OPS-1","status":"In Progress"}`, `{"issue":"OPS-1","status":"In Review"}`},
		{`{"host":"10.1.11.1"}`, `{"host":"10.11.1.1"}`},
		{`{"range":"Sheet1!A1","values":[["Ann",3]]}`, `{"range":"Sheet1!A1","values":[["Bob",3]]}`},
		{`{"path":"main.go","old_string":"return the old value","new_string":"x"}`, `{"path":"main.go","old_string":"close the open file","new_string":"x"}`},
		{`{"manifest":"kind: Pod\nmetadata:\n  name: web\n"}`, `{"manifest":"kind: Pod\nmetadata:\n  name: cache\n"}`},
		{`{"body":"{\"customer\": \"alpha\", \"plan\": \"pro\"}"}`, `{"body":"{\"customer\": \"gamma\", \"plan\": \"pro\"}"}`},
		{`{"entities":[{"name":"Project Apollo","observations":["started in spring"]}]}`, `{"entities":[{"name":"Project Gemini","observations":["started in spring"]}]}`},
		{`{"billed":"Initech Corp.","amount":90}`, `{"billed":"Hooli Inc.","amount":90}`},
		{`{"sql":"UPDATE t SET a = $1 WHERE id = $2","params":[1,2]}`, `{"sql":"UPDATE t SET a = $1 WHERE id = $2","params":[2,1]}`},
		{`{"argv":["cp","a","b"]}`, `{"argv":["cp","b","a"]}`},
		{`{"channel":"C1","text":"OPS-12 is fixed now"}`, `{"channel":"C1","text":"OPS-47 is fixed now"}`},
		{`{"payouts":{"ann@x.io":100}}`, `{"payouts":{"bob@x.io":250}}`},
		{`{"files":{"a.txt":{"content":"x"}}}`, `{"files":{"b.txt":{"content":"x"}}}`},
		{`{"user_ids":["u1"],"text":"Hello"}`, `{"group_ids":["g7"],"text":"Hello"}`},
		{`{"amount":5,"currency":"usd","user_id":"u1"}`, `{"amount":5,"currency":"usd","team_id":"t9"}`},
		{`{"path":"my_notes.txt"}`, `{"path":"my-notes.txt"}`},
		{`{"address_line1":"12 high street"}`, `{"address_line1":"98 mill lane"}`},
		{`{"subject":"user:anne","relation":"editor"}`, `{"subject":"user:bob","relation":"editor"}`},
		{`{"reply_to":"ann","text":"Hello"}`, `{"reply_to":"bob","text":"Hello"}`},
	} {
		wantRewording(t, pair, false)
	}
}

// largeParts makes values of about n parts, the last of which is given.
var largeParts = map[string]func(n int, last string) string{
	"list": func(n int, last string) string { return "[" + strings.Repeat("12345,", n) + last + "]" },
	"text": func(n int, last string) string { return `"` + strings.Repeat("QUJDRA", n) + last + `"` },
	"deep": func(n int, last string) string {
		return strings.Repeat(`{"a":`, min(n, 5000)) + last + strings.Repeat("}", min(n, 5000))
	},
	"wide": func(n int, last string) string {
		var fields strings.Builder
		for i := range n {
			fmt.Fprintf(&fields, `"f%d":%d,`, i, i)
		}
		return "{" + fields.String() + `"last":` + last + "}"
	},
}

func TestLargeArguments(t *testing.T) {
	for _, part := range largeParts {
		for _, n := range []int{200, 1000, 20_000} {
			with := func(last, note string) string { return fmt.Sprintf(`{"data":%s,"note":%q}`, part(n, last), note) }
			wantRewording(t, [2]string{with("1", "Here it is"), with("1", "It is here")}, true)
			wantRewording(t, [2]string{with("1", "Here it is"), with("2", "Here it is")}, false)
		}
	}
}

func BenchmarkShapeOfLargeArguments(b *testing.B) {
	for name, part := range largeParts {
		b.Run(name, func(b *testing.B) {
			w := writeOf(b, `{"data":`+part(500_000, "1")+`}`)
			for b.Loop() {
				shapeOf(w).within(maxShapeSize)
			}
		})
	}
}
